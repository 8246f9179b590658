// What a database's errors mean to the ledger, whichever driver or ORM has wrapped them.

export type Trouble =
  /** Another transaction has locked the row. */
  | "locked"
  /** A deadlock or a serialization failure. The transaction is rolled back, and may pass on a retry. */
  | "conflict"
  /** The whole database, or the pool, had no room for this transaction in time. */
  | "busy"
  /** PostgreSQL refuses all statements after one that failed. */
  | "aborted";

/** SQLSTATEs of PostgreSQL, and SQLite's names. */
const CODES: Readonly<Record<Trouble, readonly string[]>> = {
  locked: ["55P03"],
  conflict: ["40001"],
  busy: ["SQLITE_BUSY"],
  aborted: ["25P02"],
};

export function troubleOf(error: unknown): Trouble | undefined {
  const code = String((error as { code?: unknown } | undefined)?.code);
  return (Object.keys(CODES) as Trouble[]).find((trouble) => CODES[trouble].includes(code));
}

export function lostTransaction(database: string, cause?: unknown): Error {
  return new Error(
    `A statement in the callback of ledger.once failed, so ${database} rolled back all of its writes.`,
    { cause },
  );
}

export function callbackEnded(): Error {
  return new Error("The callback of ledger.once has ended. Await every query inside it.");
}
