import type { Warn } from "../events.js";
import type { Database } from "./database.js";
import { withAdvice } from "./errors.js";

const PAUSE_MS = 1000;
/** Small enough that a batch holds up no call for long, and larger than a group commit, so that it keeps up. */
const BATCH_ROWS = 500;

/** Deletes expired rows in the background. The returned function stops it, and waits for a batch under way. */
export function startSweeping(database: Database, warn: Warn): () => Promise<void> {
  let stopped = false;
  let failing = false;
  let sweeping: Promise<void> | undefined;

  async function sweep(): Promise<void> {
    try {
      while (!stopped && (await database.sweep(BATCH_ROWS)) === BATCH_ROWS);
      failing = false;
    } catch (error) {
      if (!failing)
        warn("LEDGER_SWEEP_FAILED", `Expired ledger rows could not be deleted: ${String(withAdvice(error))}`);
      failing = true;
    }
    if (!stopped) timer.refresh();
  }

  const timer = setTimeout(() => {
    sweeping = sweep();
  }, PAUSE_MS).unref();

  return async () => {
    stopped = true;
    clearTimeout(timer);
    await sweeping;
  };
}
