import { setTimeout as sleep } from "node:timers/promises";
import { rootCause } from "../../log.js";

const BUSY_TIMEOUT_MS = 5000;
const MAX_PAUSE_MS = 10;

export function isBusy(error: unknown): boolean {
  return rootCause(error).code?.startsWith("SQLITE_BUSY") ?? false;
}

/**
 * Runs the work, and again while another process has the file. SQLite's own busy timeout would block
 * the event loop, and the renewal of every lease with it.
 */
export async function retryWhileBusy<T>(work: () => T): Promise<T> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      return work();
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error;
    }
    await sleep(Math.random() * MAX_PAUSE_MS);
  }
}
