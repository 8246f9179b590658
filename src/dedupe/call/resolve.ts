import { isRejection } from "../rejections.js";
import { withRejectionsHandled } from "../results/pending.js";
import type { Call } from "./call.js";
import { isChildError, isFailure, unwrapPothosError } from "./failure.js";
import { finished, isUnfinished } from "./lists.js";

/** What a resolver returned, once all of its writes are over. */
export interface Resolution {
  readonly result: unknown;
  readonly failed: boolean;
}

/**
 * Runs the resolver to its end. Rejects if the resolver throws, which is a failure too. The exception is
 * the error of a child field: that becomes the result, which GraphQL reports as if it had been thrown.
 */
export async function resolveFully(call: Call, resolve: () => unknown): Promise<Resolution> {
  const { returnType, schema } = call.info;
  let result: unknown;
  try {
    result = withRejectionsHandled(await resolve(), schema);
    if (isUnfinished(result, returnType)) result = await finished(result, returnType, schema);
  } catch (error) {
    if (!isChildError(error, call)) throw error;
    result = error;
  }
  // A refusal by the ledger must reach the client as one by the store does.
  if (isRejection(result)) unwrapPothosError(result);
  return { result, failed: isFailure(result, call) };
}
