// What the protocol needs of a database. Each dialect provides it in SQL, on top of a driver.
import type { Program } from "./program.js";

/** How long a transaction waits for a row that another has locked. */
export const LOCK_TIMEOUT_MS = 2000;

/** A row of `dedupe_claims`. */
export interface ClaimRow {
  readonly digest: string;
  readonly fingerprint: string;
  readonly result?: string | undefined;
  /** On the database's clock. Infinity if the row never expires; zero or less once it has. */
  readonly remainingMs: number;
}

/** By digest. Expired rows are included. */
export type ClaimRows = ReadonlyMap<string, ClaimRow>;

/** The user's callback of `once`, whatever the type of its transaction. */
export type Callback = (tx: never) => unknown;

export interface Transaction {
  /** Returns the rows of both lists of keys. Until this transaction ends, no other can lock or write `locked`. */
  lock(locked: readonly string[], onlyRead?: readonly string[]): Program<ClaimRows>;
  /** Inserts or replaces rows. Each may be swept `graceMs` after it expires. */
  write(rows: readonly ClaimRow[], graceMs: number): Program<void>;
  delete(digests: readonly string[]): Program<void>;
  /** Runs the user's callback. If the database ends the transaction under it, the commit fails. */
  run(callback: Callback): Program<unknown>;
}

export interface Database {
  /** Commits if `body` returns, and rolls back if it throws. `digests` are the keys that it may have to create. */
  transaction<T>(digests: readonly string[], body: (tx: Transaction) => Program<T>): Promise<T>;
  read(digests: readonly string[]): Promise<ClaimRows>;
  /** Deletes up to `limit` rows whose grace is over, and says how many. */
  sweep(limit: number): Promise<number>;
}
