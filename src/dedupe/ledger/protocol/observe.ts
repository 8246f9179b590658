// `ledger.once` under the mode "observe", which waits for nobody and refuses nobody.
import type { Call } from "../../engine/call.js";
import { observationOf, type Reject, type Replay, reject, type Wait } from "../../engine/decision.js";
import { observe, report } from "../../engine/reporting.js";
import { TABLE_TIMEOUT_MS, type Transaction } from "../database.js";
import { errorKind, isContention, isOutage, isTransient } from "../errors.js";
import { judged, lockedKey, type NoConflict, type Obstacle, unavailableFor } from "./judge.js";
import { isHeldByAttempt, readRecords } from "./keys.js";
import { type OnceEnding, type OnceRequest, runOnce } from "./once.js";
import { type Stopwatch, TOO_SLOW } from "./table-watch.js";
import { Rollback, transact } from "./transact.js";

/** The callback has not run. */
type NotFree =
  /** The call must be enforced, or it could write past a charge. */
  | { readonly kind: "heldByAttempt" }
  /** It may run in a plain transaction. `hasRows`: another call has committed on its keys. */
  | { readonly kind: "taken"; readonly hasRows: boolean };

const NO_ATTEMPT = { attemptId: undefined, hasJoined: false, usesSteps: false };

/** Runs the callback if the call's keys are free, and the tables say so in time. Nothing ends its transaction. */
function tryKeys(once: OnceRequest, stopwatch: Stopwatch): Promise<OnceEnding | Obstacle | typeof TOO_SLOW> {
  const { call, context, info } = once;
  const body = judged(call, NO_ATTEMPT, (tx: Transaction, found: NoConflict) => {
    if (!stopwatch.stop()) throw new Rollback(TOO_SLOW);
    options.hasEffects = true;
    return runOnce(tx, once, found);
  });
  const options = { info, noWait: true, neverEnds: true, hasEffects: false };
  const timed = (tx: Transaction): ReturnType<typeof body> => {
    stopwatch.start();
    return body(tx);
  };
  return transact(context.database, call.identity.keySet.digests, timed, options);
}

function skipTables(call: Call): NotFree {
  const error = new Error(
    `The ledger's tables took over ${TABLE_TIMEOUT_MS} ms, so once ran as under "off".`,
  );
  report(call, { type: "storeError", operation: "ledger", error });
  return { kind: "taken", hasRows: false };
}

/** Runs `once` if the call's keys are free, and otherwise reports what "enforce" would have done. */
export async function observeOnce(once: OnceRequest): Promise<OnceEnding | NotFree> {
  const { call } = once;
  const { database, tables } = once.context;
  const wait: Wait = { kind: "wait", key: lockedKey(call) };
  let verdict: Replay | Reject | Wait;
  try {
    const outcome = await tables.limit((stopwatch) => tryKeys(once, stopwatch));
    if (outcome.kind === "tooSlow") return skipTables(call);
    if (outcome.kind === "committed" || outcome.kind === "failure" || outcome.kind === "threw")
      return outcome;
    verdict = outcome.kind === "join" ? wait : outcome;
  } catch (error) {
    // A plain transaction would fail in the same way.
    if (once.hasEffects || isOutage(error)) throw error;
    if (errorKind(error) === "tableLocked") {
      tables.noteSlow();
      return skipTables(call);
    }
    verdict = isContention(error) ? wait : reject(unavailableFor(call, error));
  }
  const rows = await tables.limit((stopwatch) => {
    stopwatch.start();
    // A ledger that cannot be used at all stops nobody, but a passing failure may hide an attempt.
    return readRecords(database, call.identity.keySet.digests).catch((error) => {
      if (isTransient(error)) throw error;
      return [];
    });
  });
  if (!("kind" in rows) && rows.some(isHeldByAttempt)) return { kind: "heldByAttempt" };
  observe(call, observationOf(verdict));
  return "kind" in rows ? skipTables(call) : { kind: "taken", hasRows: rows.some(Boolean) };
}
