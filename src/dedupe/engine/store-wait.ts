import type { Call } from "./call.js";

/** How long a call that is not enforced waits for the store, in all. */
const MAX_WAIT_MS = 25;

/** Waits for work in the store. A call that is not enforced waits only briefly, and the work goes on beside it. */
export function waitForStore(call: Call, work: Promise<unknown>): Promise<unknown> {
  if (call.mode === "enforce") return work;
  const startedAt = performance.now();
  return new Promise<void>((resolve, reject) => {
    const timer = setTimeout(resolve, Math.max(0, MAX_WAIT_MS - call.storeWaitMs));
    work.then(() => resolve(), reject).finally(() => clearTimeout(timer));
  }).finally(() => {
    call.storeWaitMs += performance.now() - startedAt;
  });
}
