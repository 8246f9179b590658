// What the store should do with each key of a call that has ended.
import { isRejection } from "../rejections.js";
import { freeing, type Retention } from "../stores/store.js";
import type { Ending } from "./call.js";
import type { Running } from "./running.js";

/** Longer than `idempotentFetch` goes on retrying. */
const FAILED_CLICK_TTL_MS = 600_000;

/** Whether the resolver failed, in a way that does not ask for a retry. The ledger's rejections are not its own. */
function isFinalFailure(ending: Ending): boolean {
  if (ending.kind !== "threw" && ending.kind !== "failed") return false;
  const error = ending.kind === "threw" ? ending.error : ending.result;
  if (isRejection(error) && error.layer === "ledger") return false;
  return (
    (error as { extensions?: { retryable?: unknown } } | null | undefined)?.extensions?.retryable !== true
  );
}

function kept({ call, keysAfter }: Running, ending: Ending): Retention[] {
  const { keys, canReplay } = call.identity;
  const text = ending.kind === "succeeded" && canReplay ? call.front.store(call, ending.result) : undefined;
  const inLedger = keysAfter === "deferToLedger";
  return keys.map(({ ttlMs, holdsResult }) => ({ ttlMs, result: holdsResult ? text : undefined, inLedger }));
}

export async function retentionsOf(running: Running, ending: Ending): Promise<Retention[]> {
  const { call, guard, keysAfter } = running;
  const { keySet, withClick, canReplay } = call.identity;
  const succeeded = ending.kind === "succeeded";
  const clickFailed = withClick !== undefined && isFinalFailure(ending);
  const keepsFailure = !succeeded && running.keepsOnFailure && keysAfter !== "free";
  // Nothing that a failure leaves may turn away the retry which can finish an attempt, or learn that it was undone.
  const yields = (clickFailed || (keepsFailure && canReplay)) && (await guard?.hasAttempt(call));
  const keeps = succeeded ? keysAfter !== "free" : keepsFailure && !yields;
  const retentions = keeps ? kept(running, ending) : freeing(keySet);
  return withClick
    ? [...retentions, { ttlMs: clickFailed && !yields ? FAILED_CLICK_TTL_MS : 0 }]
    : retentions;
}
