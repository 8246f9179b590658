import type { Records } from "../../stores/store.js";
import { type ClaimRows, type Database, LOCK_TIMEOUT_MS } from "../database.js";
import { live, type RowRecord, recordOf } from "./rows.js";

/** The most keys that one shared read is asked for, give or take those of one call. */
const MAX_SHARED_KEYS = 1000;

interface SharedRead {
  readonly digests: Set<string>;
  readonly rows: Promise<ClaimRows | undefined>;
  hasStarted: boolean;
}

/**
 * Reads rows for calls that the store has turned away. They come in floods, and must not crowd the user's own
 * queries out of the pool. So one read runs at a time, and all who ask meanwhile share the next. Nobody shares a
 * read that has started, since it may miss a row that was written before they asked.
 */
export class SharedReads {
  readonly #database: Database;
  /** By tenant, since a ledger may choose its database by the tenant of the running request. */
  readonly #latest = new Map<unknown, SharedRead>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** Undefined if the database fails, or is silent for as long as a lock is waited for. */
  async read(tenant: unknown, digests: readonly string[]): Promise<Records<RowRecord> | undefined> {
    let read = this.#latest.get(tenant);
    if (!read || read.hasStarted || read.digests.size >= MAX_SHARED_KEYS) read = this.#queue(tenant, read);
    for (const digest of digests) read.digests.add(digest);
    const rows = await read.rows;
    return rows && digests.map((digest) => recordOf(live(rows.get(digest))));
  }

  #queue(tenant: unknown, previous: SharedRead | undefined): SharedRead {
    const start = async (): Promise<ClaimRows> => {
      await previous?.rows;
      read.hasStarted = true;
      return this.#database.read([...read.digests]);
    };
    let timer: NodeJS.Timeout;
    const rows = new Promise<ClaimRows | undefined>((resolve) => {
      timer = setTimeout(() => resolve(undefined), LOCK_TIMEOUT_MS);
      start().then(resolve, () => resolve(undefined));
    }).finally(() => {
      clearTimeout(timer);
      if (this.#latest.get(tenant) === read) this.#latest.delete(tenant);
    });
    const read: SharedRead = { digests: new Set(), rows, hasStarted: false };
    this.#latest.set(tenant, read);
    return read;
  }
}
