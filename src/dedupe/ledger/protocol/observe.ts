// `ledger.once` under the mode "observe", which waits for nobody and refuses nobody.
import { observationOf, type Reject, type Replay, reject, type Wait } from "../../engine/decision.js";
import { observe } from "../../engine/reporting.js";
import type { Database } from "../database.js";
import { isContention, isOutage, isTransient } from "../errors.js";
import { judged, lockedKey, unavailableFor } from "./judge.js";
import { isHeldByAttempt, readRecords } from "./keys.js";
import { type OnceEnding, type OnceRequest, runOnce } from "./once.js";
import { transact } from "./transact.js";

/** The callback has not run. */
type NotFree =
  /** The call must be enforced, or it could write past a charge. */
  | { readonly kind: "heldByAttempt" }
  /** It may run in a plain transaction. `hasRows`: another call has committed on its keys. */
  | { readonly kind: "taken"; readonly hasRows: boolean };

const NO_ATTEMPT = { attemptId: undefined, hasJoined: false, usesSteps: false };

/** Runs `once` if the call's keys are free, and otherwise reports what "enforce" would have done. */
export async function observeOnce(database: Database, once: OnceRequest): Promise<OnceEnding | NotFree> {
  const { call } = once;
  const { digests } = call.identity.keySet;
  const wait: Wait = { kind: "wait", key: lockedKey(call) };
  let verdict: Replay | Reject | Wait;
  once.noWait = true;
  try {
    const body = judged(call, NO_ATTEMPT, (tx, found) => runOnce(tx, once, found));
    const outcome = await transact(database, digests, body, once);
    if (outcome.kind === "committed" || outcome.kind === "failure" || outcome.kind === "threw")
      return outcome;
    verdict = outcome.kind === "join" ? wait : outcome;
  } catch (error) {
    // A plain transaction would fail in the same way.
    if (once.hasEffects || isOutage(error)) throw error;
    verdict = isContention(error) ? wait : reject(unavailableFor(call, error));
  } finally {
    once.noWait = false;
  }
  // A ledger that cannot be used at all stops nobody, but a passing failure may hide an attempt.
  const rows = await readRecords(database, digests).catch((error) => {
    if (isTransient(error)) throw error;
    return [];
  });
  if (rows.some(isHeldByAttempt)) return { kind: "heldByAttempt" };
  observe(call, observationOf(verdict));
  return { kind: "taken", hasRows: rows.some(Boolean) };
}
