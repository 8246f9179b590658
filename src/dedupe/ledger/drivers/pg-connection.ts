import type { Row, Statement } from "../driver.js";
import { Batch } from "./pg-batch.js";

/** A client of a `pg.Pool`, by its shape, since this library does not depend on pg. */
export interface PgClient {
  /** Absent under pg-native. */
  readonly connection?: unknown;
  readonly pipeline?: boolean;
  query(...args: unknown[]): unknown;
  release(error?: Error): void;
  on(event: "error", listener: (error: Error) => void): unknown;
  off(event: "error", listener: (error: Error) => void): unknown;
}

/** What pg says, with no code, when `query_timeout` runs out. The query still occupies the connection. */
const TIMED_OUT = "Query read timeout";

/** A pool's connection, for the length of one transaction. */
export class PgConnection {
  readonly client: PgClient;
  #failure: Error | undefined;

  constructor(client: PgClient) {
    this.client = client;
    // Without a listener, the end of an idle transaction would crash the process.
    client.on("error", this.#discard);
  }

  /** Why the connection was discarded, if it was. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  /** Runs the statements in order, and resolves with the rows of the last. */
  async batch(statements: readonly Statement[]): Promise<readonly Row[]> {
    // pg-native and pg's own pipeline mode take no custom query classes.
    if (this.client.connection && !this.client.pipeline) {
      return this.watched(
        () =>
          new Promise((resolve, reject) => {
            this.client.query(
              new Batch(statements, (error, rows = []) => (error ? reject(error) : resolve(rows))),
            );
          }),
      );
    }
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
    await this.batch([{ text: "ROLLBACK", values: [] }]).catch(this.#discard);
  }

  release(): void {
    if (this.#failure) return;
    this.client.off("error", this.#discard);
    this.client.release();
  }

  /** Gives up its place in the pool at once, since the callback may be stuck waiting for another connection. */
  readonly #discard = (error: Error): void => {
    if (!this.#failure) this.client.release(error);
    this.#failure ??= error;
  };
}
