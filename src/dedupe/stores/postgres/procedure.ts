import type { Batch, Reply } from "./batch.js";
import { type Connection, sqlStateOf } from "./connection.js";
import { type Statements, statementsFor } from "./sql.js";

const NO_SCHEMA = "3F000";
const NO_PROCEDURE = "42883";
const NO_TABLE = "42P01";
const NO_PRIVILEGE = "42501";

const isMissing = (error: unknown): boolean =>
  [NO_SCHEMA, NO_PROCEDURE, NO_TABLE].includes(sqlStateOf(error) ?? "");

/** Calls the store's procedure, and creates it and its table when they are missing. */
export class Procedure {
  readonly #connection: Connection;
  readonly #schema: string;
  readonly #sql: Statements;
  readonly #lockTimeoutMs: number;

  constructor(connection: Connection, schema: string, lockTimeoutMs: number) {
    this.#connection = connection;
    this.#schema = schema;
    this.#sql = statementsFor(schema);
    this.#lockTimeoutMs = lockTimeoutMs;
  }

  async run(batch: Batch, sweepLimit: number): Promise<Reply> {
    const values = [JSON.stringify(batch), sweepLimit, this.#lockTimeoutMs];
    try {
      return await this.#call(values);
    } catch (error) {
      if (!isMissing(error)) throw error;
      // Of several processes that start at once, all but one fail here, and only after that one has committed.
      // So a failure counts only if something is still missing.
      const failure = await this.#create(sqlStateOf(error) === NO_SCHEMA);
      return this.#call(values).catch((again: unknown) => {
        throw failure && isMissing(again) ? failure : again;
      });
    }
  }

  async #call(values: unknown[]): Promise<Reply> {
    try {
      const row = await this.#connection.query(this.#sql.call, values);
      return JSON.parse(String(row?.reply));
    } catch (error) {
      if (sqlStateOf(error) === NO_PRIVILEGE)
        (error as Error).message +=
          `. As the owner of what postgresStoreSql() creates, run: ${this.#sql.grant}`;
      throw error;
    }
  }

  /**
   * Resolves with its error, if any. CREATE SCHEMA is left out where the schema exists, since even then it
   * needs a privilege on the whole database.
   */
  async #create(withSchema: boolean): Promise<Error | undefined> {
    const { createSchema, createObjects, grant } = this.#sql;
    const statements = [
      `SET LOCAL lock_timeout = ${this.#lockTimeoutMs}`,
      ...(withSchema ? [createSchema] : []),
      ...createObjects,
    ];
    try {
      // Statements that are sent as one text are one transaction, also behind a pooler.
      await this.#connection.query(statements.join(";\n"));
      return undefined;
    } catch (thrown) {
      const error = thrown as Error;
      error.message = `postgresStore could not create its table: ${error.message}. With a role that may, run the statements of postgresStoreSql({ schema: "${this.#schema}" }), and then: ${grant}`;
      return error;
    }
  }
}
