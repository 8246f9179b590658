// An open iterator makes better-sqlite3 refuse every write on its connection, a ROLLBACK too, until it is
// closed. The connection does not list its iterators, so they are noted here as they are opened.
import type { SqliteStatement } from "./group-commit.js";

interface Iterating {
  readonly busy: boolean;
  iterate(...values: unknown[]): Iterator<unknown>;
}

const watchedPrototypes = new WeakSet<object>();
/** Set only while a callback runs, which is synchronous. */
let opened: Map<Iterating, Iterator<unknown>> | undefined;

/** Statements may have been prepared long before the callback, so it is their common prototype that is wrapped. */
export function watchIterators(statement: SqliteStatement): void {
  const prototype: Iterating = Object.getPrototypeOf(statement);
  if (watchedPrototypes.has(prototype)) return;
  watchedPrototypes.add(prototype);
  const { iterate } = prototype;
  prototype.iterate = function (this: Iterating, ...values: unknown[]): Iterator<unknown> {
    const iterator = iterate.apply(this, values);
    opened?.set(this, iterator);
    return iterator;
  };
}

/** Runs the callback. If it leaves an iterator open, closes that and throws. */
export function closingIterators(callback: () => unknown): unknown {
  const own = new Map<Iterating, Iterator<unknown>>();
  opened = own;
  try {
    const value = callback();
    if (![...own.keys()].some(({ busy }) => busy)) return value;
    throw new Error("The callback of ledger.once left an iterator open. Read it to its end, or use .all().");
  } finally {
    opened = undefined;
    for (const iterator of own.values()) iterator.return?.();
  }
}
