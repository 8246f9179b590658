// What the protocol needs of a database. Each dialect provides it in SQL, on top of a driver.
import type { GraphQLResolveInfo } from "graphql";
import type { Program } from "./program.js";

/** How long a transaction waits for a row that another has locked. */
export const LOCK_TIMEOUT_MS = 2000;
/** How long a paused process can sit on its locks before the database ends its transaction. */
export const IDLE_TIMEOUT_MS = 5000;
/** How long a transaction with `noWait` waits for a lock on the whole table, such as a migration's. */
export const TABLE_TIMEOUT_MS = 100;
/** How long a batch of the sweep may go unanswered. */
export const SWEEP_TIMEOUT_MS = 10_000;

/** Starts the `result` of a row that an open attempt holds, before the attempt's id. No stored result starts so. */
export const ATTEMPT_MARK = "a";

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

/** A row of `dedupe_steps`: one open attempt. */
export interface AttemptRow {
  readonly id: string;
  readonly state: string;
  /** Epoch milliseconds, on the database's clock. */
  readonly startedAt: number;
  readonly ageMs: number;
}

/** The user's callback of `once`, whatever the type of its transaction. */
export type Callback = (tx: never) => unknown;

/** To rule out deadlocks, a transaction locks its attempt first, and then all of its keys at once. */
export interface Transaction {
  /**
   * Returns the rows of both lists of keys. Until this transaction ends, no other can lock or write `locked`.
   * A key that has no row, and is not written, has none afterwards.
   */
  lock(locked: readonly string[], onlyRead?: readonly string[]): Program<ClaimRows>;
  /** Reads rows that change only together with ones that this transaction has locked. */
  read(digests: readonly string[]): Program<ClaimRows>;
  /** Inserts or replaces rows. Each may be swept `graceMs` after it expires. */
  write(rows: readonly ClaimRow[], graceMs: number): Program<void>;
  /** Deletes rows, except those that an attempt other than `ownAttemptId` holds. They need not be locked. */
  delete(digests: readonly string[], ownAttemptId?: string): Program<void>;
  lockAttempt(id: string): Program<AttemptRow | undefined>;
  /** Inserts the attempt, as started now, or replaces its state. */
  saveAttempt(id: string, state: string): Program<void>;
  deleteAttempt(id: string): Program<void>;
  /**
   * Hands the connection to the user's statements. It follows `lock`, except in a plain transaction, which
   * has no keys. With `watchWrites`, `afterCallback` says whether those statements wrote.
   */
  beforeCallback(watchWrites: boolean): Program<void>;
  run(callback: Callback): Program<unknown>;
  /**
   * Takes the connection back. If the database has rolled back under the callback, this or the commit throws.
   * Returns whether the callback wrote, or undefined if that was not watched or cannot be told.
   */
  afterCallback(): Program<boolean | undefined>;
}

export interface TransactionOptions {
  /** Given only for the transaction of `once`, which an adapter's `transaction` option opens. */
  readonly info?: GraphQLResolveInfo | undefined;
  /**
   * Makes `lock` fail as "locked" at once, where it would wait for a row, and as "tableLocked" after
   * `TABLE_TIMEOUT_MS`, where it would wait for the table.
   */
  noWait?: boolean | undefined;
  /** Sets no time limit, however long the callback is idle. A `once` that has no keys never gets one. */
  neverEnds?: boolean | undefined;
  /** Called if the connection gives up its place in the pool before the body has ended, as when it fails. */
  readonly onDiscard?: (() => void) | undefined;
}

/** A place in the order of attempts. */
export type AttemptCursor = Pick<AttemptRow, "id" | "startedAt">;

export interface Database {
  /** Whether `lock` never queues for a row, so that a call can wait long, by asking again, and hold no connection. */
  readonly isPolled?: boolean;
  /** Commits if `body` returns, and rolls back if it throws. `digests` are the keys that it may lock and that may have no row. */
  transaction<T>(
    digests: readonly string[],
    body: (tx: Transaction) => Program<T>,
    options?: TransactionOptions,
  ): Promise<T>;
  read(digests: readonly string[]): Promise<ClaimRows>;
  /** The oldest open attempts, or the oldest that follow `after`. */
  attempts(olderThanMs: number, limit: number, after?: AttemptCursor): Promise<AttemptRow[]>;
  /** Deletes up to `limit` rows whose grace is over, and says how many. */
  sweep(limit: number): Promise<number>;
}
