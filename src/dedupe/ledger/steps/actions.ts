// What a resolver can do with its attempt: `step`, `leaveOpen`, `abandon` and `undo`.
import { warn } from "../../engine/reporting.js";
import { checkOptions, integer } from "../../options.js";
import { ignore } from "../../promises.js";
import { duplicate, inProgress, isRejection, unavailable } from "../../rejections.js";
import type { Transaction } from "../database.js";
import type { Program } from "../program.js";
import { type LedgerReplay, type NoConflict, unavailableFor } from "../protocol/judge.js";
import { graceMsOf } from "../protocol/rows.js";
import type { Transactions } from "../protocol/transactions.js";
import { Attempt, deserialized, type Step, serialized } from "./attempt.js";
import { Try } from "./try.js";

/** Just under the 24 hours for which Stripe, for one, remembers a key. */
const DEFAULT_RETRY_FOR_MS = 23 * 3_600_000;

/** A step has its value from an earlier try, or must be run. */
type Start = { readonly kind: "done"; readonly text: string } | { readonly kind: "run"; readonly step: Step };

/**
 * Gives the callback of a step or of `undo` its signal. With no `maxRunMs` the lease's own may never abort, yet
 * a request must stop within the grace, after which an operator may abandon its attempt.
 */
export async function withSignal(
  { call: { settings }, lease }: Transactions,
  callback: (signal: AbortSignal) => unknown,
): Promise<unknown> {
  if (settings.maxRunMs !== Infinity) return callback(lease.signal);
  const limit = new AbortController();
  const abort = (): void => limit.abort(new DOMException("The step has run for a minute.", "AbortError"));
  const timer = setTimeout(abort, settings.patienceMs).unref();
  try {
    return await callback(AbortSignal.any([lease.signal, limit.signal]));
  } finally {
    clearTimeout(timer);
  }
}

/** Commits the step's key, then runs the callback, and then commits its value. */
export async function step(
  own: Transactions,
  name: string,
  callback: (key: string, attemptId: string) => unknown,
  options: { retryForMs?: number | undefined },
): Promise<unknown> {
  const { settings } = own.call;
  if (typeof name !== "string" || name === "")
    throw new TypeError("step: the name must be a string that is not empty.");
  checkOptions("step", options, { retryForMs: integer(0, Number.MAX_SAFE_INTEGER) });
  const thisTry = enterStep(own);
  thisTry.ask(name);

  const started = await start(own, thisTry, name, options.retryForMs ?? DEFAULT_RETRY_FOR_MS).catch(
    (error) => {
      own.move({ kind: "stepNotStarted" });
      throw own.noteRejection(error);
    },
  );
  let value: unknown;
  if (started.kind === "done") {
    value = deserialized(started.text, settings);
  } else {
    try {
      value = await callback(started.step.key, thisTry.attemptId as string);
    } catch (error) {
      thisTry.see(name, "error");
      // If this fails, other tries take this one for running until the grace is over.
      await own.inOwnAttempt((tx, attempt) => thisTry.stop(tx, attempt, name)).catch(ignore);
      throw error;
    }
    const text = serialized(value, settings, name);
    const stored = await finish(own, thisTry, started.step, text).catch((error) => {
      throw own.noteRejection(error);
    });
    if (stored !== text) value = deserialized(stored, settings);
  }
  thisTry.see(name, "value");
  return value;
}

function enterStep(own: Transactions): Try {
  const { call, state } = own;
  if (!call.identity.canReplay && !call.skippedRejection) {
    throw new Error(
      `step needs a call that can be replayed. Give ${call.rule.field} onDuplicate: REPLAY, or require an idempotency key.`,
    );
  }
  if (state.kind === "refused") throw state.rejection;
  try {
    own.act("step");
  } catch (error) {
    throw own.noteRejection(error);
  }
  own.try ??= new Try(call);
  return own.try;
}

/** The first step opens the attempt, or joins that of an earlier try. */
async function start(own: Transactions, thisTry: Try, name: string, retryForMs: number): Promise<Start> {
  const { call } = own;
  if (call.skippedRejection) throw call.skippedRejection.error;
  const askedAt = Date.now();
  const startIn = (tx: Transaction, attempt: Attempt): Program<Step> =>
    thisTry.start(tx, attempt, name, retryForMs);
  function* joinAndStart(tx: Transaction, { attempt = Attempt.open(call), rows }: NoConflict) {
    yield* thisTry.join(tx, attempt, rows);
    return { kind: "started" as const, attemptId: attempt.id, step: yield* startIn(tx, attempt) };
  }
  // The first step takes a single turn, or a `once` or `abandon` that was called after it would come between.
  let step = thisTry.attemptId === undefined ? undefined : await own.inOwnAttempt(startIn);
  if (!step) {
    const outcome = await own.lockAndRun(joinAndStart);
    if (outcome.kind === "replay") return { kind: "done", text: replayedStep(own, name, outcome) };
    step = outcome.step;
  }
  if (step.value !== undefined) return { kind: "done", text: step.value };
  // An operator may abandon an attempt whose last start is older than the grace.
  if (Date.now() - askedAt > graceMsOf(call.settings)) throw unavailable("ledger");
  return { kind: "run", step };
}

/** Stores the value of a step that has run, and returns the one that stands. */
async function finish(own: Transactions, thisTry: Try, { name, key }: Step, text: string): Promise<string> {
  const stored = await own.inOwnAttempt((tx, attempt) => thisTry.finish(tx, attempt, name, text));
  if (stored !== undefined) return stored;
  try {
    return replayedStep(own, name, await afterAttemptEnded(own));
  } catch (error) {
    if (wasGivenUp(error)) {
      const message = `The step "${name}" of ${own.call.rule.field} returned after its attempt was abandoned or undone. Ask the provider what it did under the key ${key}.`;
      warn(own.call, "STEP_OUTLIVED_ATTEMPT", message);
    }
    throw error;
  }
}

function replayedStep({ call }: Transactions, name: string, { stepValues }: LedgerReplay): string {
  const value = stepValues.get(name);
  // The first call committed without this step, so there is no value to give, and it must not run now.
  if (value === undefined) throw duplicate(call.rule, "ledger");
  return value;
}

/** Another try ended the attempt, so this one is replayed or refused. */
function afterAttemptEnded(own: Transactions): Promise<LedgerReplay> {
  return own.lockAndRun<never>(() => {
    throw inProgress(own.call.rule, "ledger");
  });
}

/** Whether the error of `afterAttemptEnded` says that the attempt was abandoned or undone, and not committed. */
function wasGivenUp(error: unknown): boolean {
  return isRejection(error) && (error.code === "DUPLICATE_IN_PROGRESS" || error.code === "ATTEMPT_UNDONE");
}

export function leaveOpen(own: Transactions): void {
  if (own.call.resumes) return;
  if (!own.try && !("replay" in own.state))
    throw new Error("leaveOpen must follow a step, since the first step opens the attempt.");
  own.act("leaveOpen");
}

export async function abandon(own: Transactions): Promise<void> {
  const thisTry = own.try;
  own.act("abandon");
  if (own.state.kind !== "abandoning" && own.state.kind !== "refused") return;
  try {
    const wasOpen = thisTry && (await own.inOwnAttempt((tx, attempt) => thisTry.abandon(tx, attempt)));
    // Another try has ended it. If that one committed, the client must not be told that nothing happened.
    if (!wasOpen && thisTry?.attemptId !== undefined) await afterAttemptEnded(own).catch(ignoreIfGivenUp);
    own.move({ kind: "abandoned" });
  } catch (error) {
    own.noteRejection(error);
    own.move({ kind: "rolledBack" });
    throw error;
  }
}

function ignoreIfGivenUp(error: unknown): void {
  if (!wasGivenUp(error)) throw error;
}

/** Commits that the attempt is undoing, then runs the callback, and then ends the attempt. */
export async function undo(own: Transactions, callback: (key: string) => unknown): Promise<void> {
  const { state, try: thisTry } = own;
  own.assertAllowed("undo");
  if ("replay" in state || (thisTry && "value" in state)) return own.move({ kind: "undo" });
  if (!thisTry) throw new Error("undo must follow a step, since it reverses what the steps did.");
  // The first step failed before it reached the provider, so this try has nothing to undo.
  if (thisTry.attemptId === undefined)
    throw state.kind === "refused" ? state.rejection : unavailable("ledger");

  const refuse = (error: unknown): never => {
    throw own.noteRejection(error);
  };
  own.move({ kind: "undo" });
  const key = await own.inOwnAttempt((tx, attempt) => thisTry.startUndoing(tx, attempt)).catch(refuse);
  if (key !== undefined) {
    await callback(key);
    await own.inOwnAttempt((tx, attempt) => thisTry.finishUndoing(tx, attempt)).catch(refuse);
    return own.move({ kind: "abandoned" });
  }
  await afterAttemptEnded(own).catch((error) => {
    const rejection = isRejection(error) ? error : unavailableFor(own.call, error);
    own.move({ kind: "refused", rejection });
    throw rejection;
  });
}
