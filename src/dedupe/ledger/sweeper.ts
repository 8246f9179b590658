import type { Warn } from "../events.js";
import { type Database, SWEEP_TIMEOUT_MS } from "./database.js";
import { withAdvice } from "./errors.js";

const MIN_PAUSE_MS = 1000;
/** Longer than a pool keeps an idle connection, so that an idle process can exit. */
const MAX_PAUSE_MS = 60_000;
/** Small enough that a batch holds up no call for long, and larger than a group commit, so that it keeps up. */
const BATCH_ROWS = 500;
/** An ORM cannot take back a batch that has timed out, and each keeps one of the user's connections until it ends. */
const MAX_UNANSWERED = 2;

/**
 * Deletes expired rows in the background, and ever less often while there are none. The returned function
 * stops it, and waits for a batch under way.
 */
export function startSweeping(database: Database, warn: Warn): () => Promise<void> {
  let stopped = false;
  let failing = false;
  let sweeping: Promise<void> | undefined;
  let timer: NodeJS.Timeout;

  /** Says whether it found a row. */
  async function sweep(): Promise<boolean> {
    let found = false;
    try {
      for (let swept = BATCH_ROWS; swept === BATCH_ROWS && !stopped; ) {
        swept = await database.sweep(BATCH_ROWS);
        found ||= swept > 0;
        failing = false;
      }
    } catch (error) {
      if (!failing)
        warn("LEDGER_SWEEP_FAILED", `Expired ledger rows could not be deleted: ${String(withAdvice(error))}`);
      failing = true;
    }
    return found;
  }

  function sweepAfter(pauseMs: number): void {
    timer = setTimeout(() => {
      sweeping = sweep().then((found) => {
        if (!stopped) sweepAfter(found ? MIN_PAUSE_MS : Math.min(4 * pauseMs, MAX_PAUSE_MS));
      });
    }, pauseMs).unref();
  }
  sweepAfter(MIN_PAUSE_MS);

  return async () => {
    stopped = true;
    clearTimeout(timer);
    await sweeping;
  };
}

/**
 * For a database on a network, where a half-open connection would otherwise stop the sweep for good. Each
 * `createDedupe` on the ledger sweeps, so they share the batch that is under way.
 */
export function withSweepTimeout(database: Database): Database {
  let unanswered = 0;
  let current: Promise<number> | undefined;
  const start = (limit: number): Promise<number> =>
    new Promise((resolve, reject) => {
      const giveUp = (): void =>
        reject(new Error(`The database did not answer within ${SWEEP_TIMEOUT_MS} ms.`));
      if (unanswered === MAX_UNANSWERED) return giveUp();
      const timeout = setTimeout(giveUp, SWEEP_TIMEOUT_MS).unref();
      unanswered++;
      database
        .sweep(limit)
        .finally(() => {
          unanswered--;
          clearTimeout(timeout);
        })
        .then(resolve, reject);
    });
  function sweep(limit: number): Promise<number> {
    current ??= start(limit).finally(() => {
      current = undefined;
    });
    return current;
  }
  return { ...database, sweep };
}
