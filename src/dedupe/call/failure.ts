import type { Call } from "./call.js";
import { isThenable } from "./promises.js";

/**
 * Whether a returned value means that nothing was written. If the `isFailure` hook is broken the value
 * counts as a success, since freeing the keys of a real write would let its duplicate in.
 */
export function isFailure(result: unknown, call: Call): boolean {
  if (result instanceof Error) return true;
  if (Array.isArray(result) && result.length > 0 && result.every((item) => item instanceof Error))
    return true;
  try {
    const answer: unknown = call.settings.isFailure?.(result, call.info);
    if (!isThenable(answer)) return Boolean(answer);
    Promise.resolve(answer).catch(() => {});
    throw new TypeError("it must be synchronous");
  } catch (error) {
    call.warn(
      "HOOK_FAILED",
      `isFailure failed on ${call.rule.field}, so the call counts as a success: ${String(error)}`,
    );
    return false;
  }
}
