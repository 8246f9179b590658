import { sleep } from "../../promises.js";
import { type Database, LOCK_TIMEOUT_MS, type Transaction, type TransactionOptions } from "../database.js";
import { errorKind, withAdvice } from "../errors.js";
import type { Program } from "../program.js";

const MAX_PAUSE_MS = 100;

/** Thrown by a transaction's body to roll back, and still hand `value` to its caller. */
export class Rollback<T> {
  constructor(readonly value: T) {}
}

export interface TransactOptions extends TransactionOptions {
  /** Set by the body once it has done something that must not be repeated, such as calling the user's callback. */
  hasEffects?: boolean;
  /** Set by the body once that callback has succeeded. From then on, a lost connection may hide a commit. */
  mayCommit?: boolean;
}

/** Runs a transaction, and runs it again if it lost a race with another. It waits for a lock for `waitMs`. */
export async function transact<T>(
  database: Database,
  digests: readonly string[],
  body: (tx: Transaction) => Program<T>,
  options: TransactOptions = {},
  waitMs = LOCK_TIMEOUT_MS,
): Promise<T> {
  const startedAt = performance.now();
  for (let pauseMs = 4; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return await database.transaction(digests, body, options);
    } catch (error) {
      if (error instanceof Rollback) return error.value;
      const kind = errorKind(error);
      const lostRace = kind === "conflict" || (kind === "locked" && !options.noWait);
      // A conflict is no wait, so even a call that will not wait tries again.
      const limitMs = kind === "conflict" ? Math.max(waitMs, LOCK_TIMEOUT_MS) : waitMs;
      if (!lostRace || options.hasEffects || performance.now() >= startedAt + limitMs)
        throw withAdvice(error);
    }
    await sleep(Math.random() * pauseMs);
  }
}
