import { responsePathAsArray } from "graphql";
import type { Call } from "./call.js";
import { asReturned } from "./lists.js";
import { isThenable } from "./promises.js";

/** Pothos's errors plugin returns what a resolver threw in a proxy, which is no Error until this method is called. */
const POTHOS_UNWRAP = Symbol.for("Pothos.unwrapErrors");

type PothosError = { [POTHOS_UNWRAP]?: () => void } | null | undefined;

export function unwrapPothosError(value: unknown): void {
  (value as PothosError)?.[POTHOS_UNWRAP]?.();
}

const isError = (value: unknown): boolean =>
  value instanceof Error || typeof (value as PothosError)?.[POTHOS_UNWRAP] === "function";

/**
 * Whether the error is that of a field inside the result. A gateway runs the write and its selection as
 * one request, so a non-null child's error arrives in place of the result, though the write succeeded.
 * `listDepth` is 1 for an item of the result.
 */
export function isChildError(error: unknown, call: Call, listDepth = 0): boolean {
  if (!(error instanceof Error)) return false;
  const { path, errors } = error as { path?: unknown; errors?: unknown };
  if (!Array.isArray(path))
    return Array.isArray(errors) && errors.some((each) => isChildError(each, call, listDepth));
  const own = responsePathAsArray(call.info.path);
  return path.length > own.length + listDepth && own.every((key, index) => key === path[index]);
}

/**
 * Whether a returned value means that nothing was written. If the `isFailure` hook is broken the value
 * counts as a success, since freeing the keys of a real write would let its duplicate in.
 */
export function isFailure(result: unknown, call: Call): boolean {
  if (isError(result)) return !isChildError(result, call);
  if (Array.isArray(result) && result.length > 0 && result.every(isError))
    return !result.some((item) => isChildError(item, call, 1));
  try {
    const answer: unknown = call.settings.isFailure?.(asReturned(result), call.info);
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
