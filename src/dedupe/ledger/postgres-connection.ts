import type { PoolClient, QueryConfig, QueryResult } from "pg";

/** What pg says, with no code, when `query_timeout` runs out. The query still occupies the connection. */
const TIMED_OUT = "Query read timeout";

const lockTimeouts = new WeakMap<PoolClient, string>();

/** A pool's connection, for the length of one transaction. */
export class Connection {
  /** Why the connection was discarded, if it was. */
  failure: Error | undefined;
  readonly #client: PoolClient;

  constructor(client: PoolClient) {
    this.#client = client;
    // Without a listener, the end of an idle transaction would crash the process.
    client.on("error", this.#discard);
  }

  /** The callback's queries come through here too, since it may wrap or swallow a timeout. */
  async query(query: string | QueryConfig, values?: unknown[]): Promise<QueryResult> {
    // pg says only "not queryable" of a connection that has failed.
    if (this.failure) throw this.failure;
    try {
      return await this.#client.query(query, values);
    } catch (error) {
      // Anything sent behind that query, a ROLLBACK too, would wait out a timeout of its own.
      if (error instanceof Error && error.message === TIMED_OUT) this.#discard(error);
      throw error;
    }
  }

  /** As set when the connection opened. Reading it in every transaction would cost a seventh of the rate. */
  async lockTimeout(): Promise<string> {
    const known = lockTimeouts.get(this.#client);
    const timeout: string = known ?? (await this.query("SHOW lock_timeout")).rows[0].lock_timeout;
    lockTimeouts.set(this.#client, timeout);
    return timeout;
  }

  /** Never rejects: PostgreSQL rolls back for a connection that has ended. */
  async rollBack(): Promise<void> {
    await this.query("ROLLBACK").catch(this.#discard);
  }

  release(): void {
    if (!this.failure) this.#client.off("error", this.#discard).release();
  }

  /** Gives up its place in the pool at once, since the callback may be stuck waiting for another connection. */
  readonly #discard = (error: Error): void => {
    if (!this.failure) this.#client.release(error);
    this.failure ??= error;
  };
}
