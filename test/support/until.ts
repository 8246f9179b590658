// Waiting for a condition, in place of sleeping for a guessed time.
import { setTimeout as sleep } from "node:timers/promises";

type Unmet = false | null | undefined;

/** Polls until `condition` gives anything but false, null or undefined. A throw counts as "not yet". */
export async function until<T>(
  condition: () => T | Unmet | Promise<T | Unmet>,
  { timeoutMs = 30_000, intervalMs = 20 } = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  let cause: unknown;
  do {
    try {
      const value = await condition();
      if (value !== false && value !== null && value !== undefined) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(intervalMs);
  } while (performance.now() < deadline);
  throw new Error(`Still not true after ${timeoutMs} ms: ${condition}`, { cause });
}
