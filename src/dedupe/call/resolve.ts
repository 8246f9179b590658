import type { Call } from "./call.js";
import { isFailure } from "./failure.js";
import { isThenable, itemsSettled, withRejectionsHandled } from "./promises.js";

/** What a resolver returned, once all of its writes are over. */
export interface Resolution {
  readonly result: unknown;
  readonly failed: boolean;
}

/** Runs the resolver to its end. Rejects if the resolver throws, which is a failure too. */
export async function resolveFully(call: Call, resolve: () => unknown): Promise<Resolution> {
  let result = withRejectionsHandled(await resolve());
  if (Array.isArray(result) && result.some(isThenable)) result = await itemsSettled(result);
  return { result, failed: isFailure(result, call) };
}
