import { hasMethods } from "../../options.js";
import type { Row, Statement } from "../driver.js";
import { fromDatabase } from "../errors.js";
import { Batch, PreparedStatements } from "./pg-batch.js";

/** A client of a `pg.Pool`, by its shape, since this library does not depend on pg. */
export interface PgClient {
  /** Absent under pg-native. */
  readonly connection?: unknown;
  readonly pipeline?: boolean;
  /** The server's process id, as given when the client connected. */
  readonly processID?: number;
  query(...args: unknown[]): unknown;
  release(error?: Error): void;
  end(): Promise<void>;
  on(event: "error", listener: (error: Error) => void): unknown;
  off(event: "error", listener: (error: Error) => void): unknown;
}

/** pg-native and pg's own pipeline mode take no custom query classes. Nor does a client that only looks like pg's. */
export function takesBatches(client: unknown): boolean {
  const { connection, pipeline } = client as PgClient;
  return hasMethods(connection, "parse") && !pipeline;
}

/** What pg says, with no code, when `query_timeout` runs out. The query still occupies the connection. */
const TIMED_OUT = "Query read timeout";

/** The prepared statement is gone, or a migration has changed the type of a column that it returns. */
const STALE_CODES: readonly unknown[] = ["26000", "0A000"];
const isStale = (error: unknown): boolean => STALE_CODES.includes((error as { code?: unknown } | null)?.code);

/** For each client that has been used: its prepared statements, or undefined if it cannot keep any. */
const preparedOn = new WeakMap<PgClient, PreparedStatements | undefined>();

/** A pool's connection, for the length of one transaction. */
export class PgConnection {
  readonly client: PgClient;
  readonly #giveBack: (error?: Error) => void;
  #failure: Error | undefined;
  /** Only a transaction that starts with `firstBatch` uses prepared statements, since that can be sent again if they are stale. */
  #prepares = false;

  /** `giveBack` is called at the end, or before it with the error for which the client must not be used again. */
  constructor(client: PgClient, giveBack: (error?: Error) => void) {
    this.client = client;
    this.#giveBack = giveBack;
    // Without a listener, the end of an idle transaction would crash the process.
    client.on("error", this.#discard);
  }

  /** Why the connection was discarded, if it was. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  /** The first batch of a transaction, which starts with its BEGIN. */
  async firstBatch(statements: readonly Statement[]): Promise<readonly Row[]> {
    if (!preparedOn.has(this.client))
      preparedOn.set(this.client, (await this.#isDirect()) ? new PreparedStatements() : undefined);
    this.#prepares = true;
    try {
      return await this.batch(statements);
    } catch (error) {
      if (!isStale(error)) throw error;
      // Nothing has been committed, but BEGIN may have run.
      await this.rollBack();
      return this.batch(statements);
    }
  }

  /** Runs the statements in order, and resolves with the rows of the last. */
  async batch(statements: readonly Statement[]): Promise<readonly Row[]> {
    if (takesBatches(this.client)) return this.watched(() => this.#inOneTrip(statements));
    let rows: readonly Row[] = [];
    for (const { text, values } of statements)
      ({ rows } = await this.watched(() => this.client.query(text, values) as Promise<{ rows: Row[] }>));
    return rows;
  }

  /** Every query goes through here. So do the callback's, since it may wrap or swallow a timeout. */
  async watched<T>(query: () => Promise<T>): Promise<T> {
    // pg says only "not queryable" of a connection that has failed.
    if (this.#failure) throw this.#failure;
    try {
      return await query();
    } catch (error) {
      // Anything sent behind that query, a ROLLBACK too, would wait out a timeout of its own.
      if (error instanceof Error && error.message === TIMED_OUT) this.#discard(error);
      throw error;
    }
  }

  /** Never rejects: PostgreSQL rolls back for a connection that has ended. */
  async rollBack(): Promise<void> {
    await this.watched(() => this.client.query("ROLLBACK") as Promise<unknown>).catch(this.#discard);
  }

  release(): void {
    if (this.#failure) return;
    this.client.off("error", this.#discard);
    this.#giveBack();
  }

  #inOneTrip(statements: readonly Statement[]): Promise<readonly Row[]> {
    const { client } = this;
    return new Promise((resolve, reject) => {
      const onEnd = (error: Error | null, rows: readonly Row[] = []): void => {
        // For good: an application that drops prepared statements, as DISCARD ALL does, would drop them again.
        if (isStale(error)) preparedOn.set(client, undefined);
        if (error) reject(error);
        else resolve(rows);
      };
      client.query(new Batch(statements, this.#prepares ? preparedOn.get(client) : undefined, onEnd));
    });
  }

  /**
   * A pooler such as PgBouncer may give each transaction another server process, which would lack our prepared
   * statements. It shows itself by telling the client a process id that it has made up.
   */
  async #isDirect(): Promise<boolean> {
    const [row] = await this.batch([{ text: "SELECT pg_backend_pid() AS pid", values: [] }]);
    return Number(row?.pid) === this.client.processID;
  }

  /** Gives up its place in the pool at once, since the callback may be stuck waiting for another connection. */
  readonly #discard = (error: Error): void => {
    if (!this.#failure) this.#giveBack(error);
    this.#failure ??= fromDatabase(error);
  };
}
