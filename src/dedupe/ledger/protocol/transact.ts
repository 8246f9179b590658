import { sleep } from "../../sleep.js";
import { type Database, LOCK_TIMEOUT_MS, type Transaction } from "../database.js";
import { errorKind, withAdvice } from "../errors.js";
import type { Program } from "../program.js";

const MAX_PAUSE_MS = 100;

/** Thrown by a transaction's body to roll back, and still hand `value` to its caller. */
export class Rollback<T> {
  constructor(readonly value: T) {}
}

/**
 * Runs a transaction, and runs it again if it lost a race with another, for as long as a lock is waited for.
 * So `body` must change nothing outside the database, unless `mayRepeat` says when it has.
 */
export async function transact<T>(
  database: Database,
  digests: readonly string[],
  body: (tx: Transaction) => Program<T>,
  mayRepeat: () => boolean = () => true,
): Promise<T> {
  const giveUpAt = performance.now() + LOCK_TIMEOUT_MS;
  for (let pauseMs = 4; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return await database.transaction(digests, body);
    } catch (error) {
      if (error instanceof Rollback) return error.value;
      const kind = errorKind(error);
      const lostRace = kind === "locked" || kind === "conflict";
      if (!lostRace || !mayRepeat() || performance.now() >= giveUpAt) throw withAdvice(error);
    }
    await sleep(Math.random() * pauseMs);
  }
}
