// One call's use of the ledger. It is in one state at a time:
//
//   unused ─step─► inAttempt ─leaveOpen─► leftOpen         (`dedupe.resume` starts in leftOpen)
//      │               │                      │
//      └───────────────┴──────────┬───────────┘
//                                 ├─once────► inOnce ─► committed
//                                 │              └────► rolledBack ─► once, leaveOpen, abandon or undo
//                                 ├─abandon─► abandoned
//                                 └─undo────► undoing ─► abandoned
//
// A resolver that succeeds while inAttempt commits as if it had called `once`. Any transaction can also find that
// the ledger has the call's answer, which then holds for the rest of the call: replayed, or refused. A refused
// call may still abandon or undo an attempt that it had joined.

import type { Call, Ending } from "../../engine/call.js";
import { A_FUNCTION, checkOptions, integer } from "../../options.js";
import { ignore } from "../../promises.js";
import {
  attemptUnfinished,
  duplicate,
  inProgress,
  isRejection,
  type Rejection,
  unavailable,
} from "../../rejections.js";
import type { Mode, OnceOptions } from "../../types.js";
import type { Callback, Database, Transaction, TransactionOptions } from "../database.js";
import { errorKind, isTransient } from "../errors.js";
import { databaseOf, registeredDatabase } from "../ledger.js";
import type { Program } from "../program.js";
import { Attempt, deserialized, type Step, serialized } from "./attempt.js";
import { type Body, type Clear, judged, type LedgerReplay, lockedKey, unavailableFor } from "./judge.js";
import { freeInStore, noteOtherLedger } from "./keys.js";
import { observeOnce } from "./observe.js";
import {
  type LedgerContext,
  type Once,
  type OnceEnding,
  runOnce,
  warnIfNothingWritten,
  writeSuccess,
} from "./once.js";
import { graceMsOf } from "./rows.js";
import { type TransactOptions, transact } from "./transact.js";
import { Try } from "./try.js";

/** Just under the 24 hours for which Stripe, for one, remembers a key. */
const DEFAULT_RETRY_FOR_MS = 23 * 3_600_000;

const unregistered = new WeakSet<Database>();

/** What the store must do with the keys: what the resolver's ending says, that and defer to the ledger, or free them. */
type KeysAfter = "asUsual" | "inLedger" | "free";

/** `isFinal`: `undo` found the attempt ended, so this is the call's answer whatever the resolver does. */
type State =
  | { readonly kind: "unused" | "inAttempt" | "leftOpen" | "inOnce" | "undoing" | "abandoned" }
  /** `byHook`: `isFailure` judged the callback's value, and the resolver has not been told. */
  | { readonly kind: "rolledBack"; readonly byHook: boolean }
  | { readonly kind: "committed"; readonly value: unknown; readonly keys: KeysAfter; readonly isFinal?: true }
  /** `byOnce`: `once` has given the resolver the stored result. */
  | {
      readonly kind: "replayed";
      readonly replay: LedgerReplay;
      readonly byOnce: boolean;
      readonly isFinal?: true;
    }
  | { readonly kind: "refused"; readonly rejection: Rejection; readonly isFinal?: true };

export class Session {
  readonly #call: Call;
  readonly #context: LedgerContext;
  #state: State;
  /** The call's mode, until a step or an open attempt makes it "enforce". */
  #mode: Mode;
  /** Undefined while the call has asked for no step. */
  #try: Try | undefined;
  #lastTurn: Promise<unknown> | undefined;
  /** The database's errors that the resolver was given, and that a retry may get past. */
  #transientErrors: Set<unknown> | undefined;

  constructor(call: Call, context: LedgerContext) {
    this.#call = call;
    this.#context = context;
    this.#mode = call.mode;
    this.#state = { kind: call.resumes ? "leftOpen" : "unused" };
    this.#try = call.resumes && new Try(call);
  }

  get replayed(): boolean {
    return this.#state.kind === "replayed";
  }

  get keysAfter(): KeysAfter {
    switch (this.#state.kind) {
      case "committed":
        return this.#state.keys;
      case "unused":
      case "inOnce":
      case "rolledBack":
        return this.#try ? "free" : "asUsual";
      default:
        // An open attempt must stay within reach of a retry. After a replay or a rejection
        // the rows are another call's, whose window this one must not extend.
        return "free";
    }
  }

  /** Commits the step's key, then runs the callback, and then commits its value. */
  async step(
    name: string,
    callback: (key: string, attemptId: string) => unknown,
    options: { retryForMs?: number | undefined },
  ): Promise<unknown> {
    const call = this.#call;
    const { settings } = call;
    if (typeof name !== "string" || name === "")
      throw new TypeError("step: the name must be a string that is not empty.");
    checkOptions("step", options, { retryForMs: integer(0, Number.MAX_SAFE_INTEGER) });
    const thisTry = this.#enterStep();
    thisTry.ask(name);

    const askedAt = Date.now();
    const started = await this.#start(thisTry, name, options.retryForMs ?? DEFAULT_RETRY_FOR_MS);
    let value: unknown;
    if (typeof started === "string") {
      value = deserialized(started, settings);
    } else {
      // An operator may abandon an attempt whose last start is older than the grace.
      if (Date.now() - askedAt > graceMsOf(settings)) throw unavailable("ledger");
      try {
        value = await callback(started.key, thisTry.attemptId as string);
      } catch (error) {
        thisTry.see(name, "error");
        // If this fails, other tries take this one for running until the grace is over.
        await this.#inOwnAttempt((tx, attempt) => thisTry.stop(tx, attempt, name)).catch(ignore);
        throw error;
      }
      const text = serialized(value, settings, name);
      const stored =
        (await this.#inOwnAttempt((tx, attempt) => thisTry.finish(tx, attempt, name, text))) ??
        this.#replayedStep(name, await this.#afterAttemptEnded(started));
      if (stored !== text) value = deserialized(stored, settings);
    }
    thisTry.see(name, "value");
    return value;
  }

  leaveOpen(): void {
    if (this.#call.resumes) return;
    const { kind } = this.#state;
    if (!this.#try && kind !== "replayed")
      throw new Error("leaveOpen must follow a step, since the first step opens the attempt.");
    if (kind === "inOnce") throw new Error("leaveOpen cannot be called inside ledger.once.");
    if (kind === "inAttempt" || kind === "rolledBack" || kind === "undoing")
      this.#state = { kind: "leftOpen" };
  }

  async once(
    database: Database,
    callback: Callback,
    options: OnceOptions<never> | undefined,
    { info }: TransactionOptions = {},
  ): Promise<unknown> {
    const call = this.#call;
    if (options) checkOptions("ledger.once", options, { forget: A_FUNCTION });
    const isRegistered = database === databaseOf(call.settings.ledger);
    this.#enterOnce(database, isRegistered);
    const once: Once = {
      call,
      context: this.#context,
      callback,
      forget: options?.forget,
      info,
      hasEffects: false,
    };
    let keys: KeysAfter = isRegistered ? "inLedger" : "asUsual";
    let ending: OnceEnding | LedgerReplay | undefined;
    try {
      if (this.#mode === "observe") {
        const observed = await observeOnce(database, once);
        if (observed.kind === "heldByAttempt") this.#mode = "enforce";
        else if (observed.kind === "taken") keys = observed.hasRows ? "free" : "asUsual";
        else ending = observed;
      }
      ending ??= await (this.#mode === "enforce"
        ? this.#lockAndRun(database, (tx, clear) => runOnce(tx, once, this.#committable(clear)), once)
        : transact(database, [], (tx) => runOnce(tx, once, undefined), once));
    } finally {
      if (this.#state.kind === "inOnce") this.#state = { kind: "rolledBack", byHook: false };
    }

    switch (ending.kind) {
      case "replay":
        if (!("isFinal" in this.#state)) this.#state = { kind: "replayed", replay: ending, byOnce: true };
        return call.restore(ending.text);
      case "threw":
        if (this.#mode === "enforce" && isTransient(ending.error)) this.#noteTransient(ending.error);
        throw ending.error;
      case "failure":
        // A callback that returns an Error knows that it rolls back.
        this.#state = { kind: "rolledBack", byHook: !(ending.value instanceof Error) };
        return ending.value;
      case "committed":
        this.#state = { kind: "committed", value: ending.value, keys };
        if (ending.wrote !== undefined) warnIfNothingWritten(once, ending.wrote);
        if (ending.forgotten.length > 0)
          await Promise.all(ending.forgotten.map((forgotten) => freeInStore(call, database, forgotten)));
        return ending.value;
    }
  }

  async abandon(): Promise<void> {
    const state = this.#state;
    if (state.kind === "inOnce") throw new Error("abandon cannot be called inside ledger.once.");
    if (state.kind === "undoing") throw attemptUnfinished(this.#call.rule);
    if (state.kind === "committed" || state.kind === "replayed" || "isFinal" in state) return;
    this.#state = { kind: "abandoned" };
    const thisTry = this.#try;
    if (thisTry) await this.#inOwnAttempt((tx, attempt) => thisTry.abandon(tx, attempt));
  }

  /** Commits that the attempt is undoing, then runs the callback, and then ends the attempt. */
  async undo(callback: (key: string) => unknown): Promise<void> {
    const before = this.#state;
    const thisTry = this.#try;
    if (before.kind === "inOnce") throw new Error("undo cannot be called inside ledger.once.");
    if (before.kind === "replayed" || (before.kind === "committed" && thisTry)) {
      this.#state = { ...before, isFinal: true };
      return;
    }
    if (!thisTry) throw new Error("undo must follow a step, since it reverses what the steps did.");
    // The first step failed before it reached the provider, so this try has nothing to undo.
    if (thisTry.attemptId === undefined)
      throw before.kind === "refused" ? before.rejection : unavailable("ledger");

    this.#state = { kind: "undoing" };
    const key = await this.#inOwnAttempt((tx, attempt) => thisTry.startUndoing(tx, attempt));
    if (key !== undefined) {
      await callback(key);
      await this.#inOwnAttempt((tx, attempt) => thisTry.giveUp(tx, attempt));
      this.#state = { kind: "abandoned" };
      return;
    }
    try {
      this.#state = {
        kind: "replayed",
        replay: await this.#afterAttemptEnded(),
        byOnce: false,
        isFinal: true,
      };
    } catch (error) {
      const rejection = isRejection(error) ? error : unavailableFor(this.#call, error);
      this.#state = { kind: "refused", rejection, isFinal: true };
      throw rejection;
    }
  }

  /** The call's ending, given the resolver's. Never rejects. */
  async finish(ending: Ending): Promise<Ending> {
    const call = this.#call;
    const state = this.#state;
    try {
      if (ending.kind === "threw" && !("isFinal" in state)) throw ending.error;
      if (ending.kind === "failed" && !("isFinal" in state)) return ending;
      const result = ending.kind === "threw" ? undefined : ending.result;
      switch (state.kind) {
        case "inAttempt":
          return await this.#commitResult(result);
        case "committed":
          return state.isFinal ? { kind: "succeeded", result: state.value } : ending;
        case "replayed": {
          const hasResult = state.byOnce && !state.isFinal;
          return { kind: "replayed", result: hasResult ? result : await call.restore(state.replay.text) };
        }
        case "refused":
          if (state.isFinal) throw state.rejection;
          return ending;
        case "undoing":
          throw attemptUnfinished(call.rule);
        case "rolledBack":
          if (!state.byHook) return ending;
          throw new Error(
            `isFailure called the value of ledger.once a failure, so its writes were rolled back, yet ${call.rule.field} returned a success. isFailure must judge the callback's value and the resolver's alike.`,
          );
        default:
          return ending;
      }
    } catch (error) {
      // An error of the database that the resolver let through becomes one that tells the client to retry.
      return {
        kind: "threw",
        error: this.#transientErrors?.has(error) ? unavailableFor(this.#call, error) : error,
      };
    }
  }

  #enterStep(): Try {
    const call = this.#call;
    const state = this.#state;
    registeredDatabase(call.settings, "step");
    this.#mode = "enforce";
    if (call.waived) throw call.waived.error;
    if (!call.identity.canReplay) {
      throw new Error(
        `step needs a call that can be replayed. Give ${call.rule.field} onDuplicate: REPLAY, or require an idempotency key.`,
      );
    }
    if (state.kind === "refused") throw state.rejection;
    if (state.kind === "undoing") throw attemptUnfinished(call.rule);
    if (state.kind === "unused") this.#state = { kind: "inAttempt" };
    else if (
      state.kind === "replayed" ? state.byOnce : state.kind !== "inAttempt" && state.kind !== "leftOpen"
    )
      throw new Error("step must come before ledger.once and abandon, not inside or after them.");
    this.#try ??= new Try(call);
    return this.#try;
  }

  #enterOnce(database: Database, isRegistered: boolean): void {
    const call = this.#call;
    const state = this.#state;
    if (call.waived && this.#mode === "enforce") throw call.waived.error;
    if (state.kind === "abandoned")
      throw new Error("ledger.once cannot follow abandon, which has freed the keys.");
    if (state.kind === "undoing") throw attemptUnfinished(call.rule);
    if (
      state.kind === "inOnce" ||
      state.kind === "committed" ||
      (state.kind === "replayed" && state.byOnce)
    ) {
      throw new Error(
        `ledger.once was called twice in one call to ${call.rule.field}. Do all writes in one callback.`,
      );
    }
    if (!isRegistered) {
      if (this.#try)
        throw new Error("After a step, once must be called on the ledger that createDedupe was given.");
      if (!unregistered.has(database))
        call.warn(
          "LEDGER_NOT_REGISTERED",
          "This ledger is never swept, and forget cannot reach it. Pass it to createDedupe as the ledger option.",
        );
      unregistered.add(database);
      noteOtherLedger(call, database);
    }
    if (state.kind !== "replayed" && state.kind !== "refused") this.#state = { kind: "inOnce" };
  }

  /** The step to run, or its stored value. The first one opens the attempt, or joins that of an earlier try. */
  async #start(thisTry: Try, name: string, retryForMs: number): Promise<Step | string> {
    const call = this.#call;
    const database = registeredDatabase(call.settings, "step");
    const start = (tx: Transaction, attempt: Attempt): Program<Step> =>
      thisTry.start(tx, attempt, name, retryForMs);
    function* joinAndStart(tx: Transaction, { attempt = Attempt.open(call), rows }: Clear) {
      yield* thisTry.join(tx, attempt, rows);
      return { kind: "started" as const, attemptId: attempt.id, step: yield* start(tx, attempt) };
    }
    // The first step takes a single turn, or a `once` or `abandon` that was called after it would come between.
    const step = thisTry.attemptId !== undefined && (await this.#inOwnAttempt(start));
    if (step) return step.value ?? step;
    const outcome = await this.#lockAndRun(database, joinAndStart);
    return outcome.kind === "replay"
      ? this.#replayedStep(name, outcome)
      : (outcome.step.value ?? outcome.step);
  }

  #replayedStep(name: string, { stepValues }: LedgerReplay): string {
    const value = stepValues.get(name);
    // The first call committed without this step, so there is no value to give, and it must not run now.
    if (value === undefined) throw duplicate(this.#call.rule, "ledger");
    return value;
  }

  /** Another try ended the attempt, so this one is replayed or refused. `step` is one that has run meanwhile. */
  async #afterAttemptEnded(step?: Step): Promise<LedgerReplay> {
    const call = this.#call;
    try {
      return await this.#lockAndRun<never>(registeredDatabase(call.settings, "step"), () => {
        throw inProgress(call.rule, "ledger");
      });
    } catch (error) {
      if (step && isRejection(error) && error.code === "DUPLICATE_IN_PROGRESS") {
        const message = `The step "${step.name}" of ${call.rule.field} returned after its attempt was abandoned. Ask the provider what it did under the key ${step.key}.`;
        call.warn("STEP_OUTLIVED_ATTEMPT", message);
      }
      throw error;
    }
  }

  /** Ends the attempt with the result of a resolver that did not call `once`. */
  async #commitResult(result: unknown): Promise<Ending> {
    const call = this.#call;
    const committable = (clear: Clear): Clear => this.#committable(clear);
    const outcome = await this.#lockAndRun(registeredDatabase(call.settings, "step"), function* (tx, clear) {
      yield* writeSuccess(tx, call, committable(clear), result);
      return { kind: "committed" as const };
    });
    if (outcome.kind === "replay") return { kind: "replayed", result: await call.restore(outcome.text) };
    this.#state = { kind: "committed", value: result, keys: "inLedger" };
    return { kind: "succeeded", result };
  }

  #committable(clear: Clear): Clear {
    if (clear.attempt) (this.#try ?? new Try(this.#call)).assertMayCommit(clear.attempt);
    return clear;
  }

  /** Runs `body` with the call's keys locked, unless the ledger has the call's answer. Throws its rejection. */
  #lockAndRun<T extends { readonly kind: OnceEnding["kind"] | "started"; readonly attemptId?: string }>(
    database: Database,
    body: Body<T>,
    options?: TransactOptions,
  ): Promise<T | LedgerReplay> {
    const call = this.#call;
    return this.#inTurn(async () => {
      if (this.#state.kind === "refused") throw this.#state.rejection;
      if (this.#state.kind === "replayed") return this.#state.replay;
      const thisTry = this.#try;
      let attemptId = thisTry?.attemptId;
      const hasJoined = attemptId !== undefined;
      try {
        for (;;) {
          const judgedBody = judged(call, { attemptId, hasJoined, usesSteps: thisTry !== undefined }, body);
          const outcome = await transact(database, call.identity.keySet.digests, judgedBody, options);
          if (outcome.kind === "reject") throw outcome.rejection;
          if (outcome.kind === "replay") this.#answer({ kind: "replayed", replay: outcome, byOnce: false });
          if (outcome.kind === "started" && thisTry) thisTry.attemptId = outcome.attemptId;
          if (outcome.kind !== "join") return outcome;
          attemptId = outcome.attemptId;
        }
      } catch (error) {
        throw this.#forResolver(error, options);
      }
    });
  }

  /** Runs `body` with the call's attempt locked. Undefined if the call has joined none yet, or that has ended. */
  #inOwnAttempt<T>(body: (tx: Transaction, attempt: Attempt) => Program<T>): Promise<T | undefined> {
    return this.#inTurn(async () => {
      const attemptId = this.#try?.attemptId;
      if (attemptId === undefined) return undefined;
      try {
        return await Attempt.change(registeredDatabase(this.#call.settings, "step"), attemptId, body);
      } catch (error) {
        throw this.#forResolver(error);
      }
    });
  }

  /** Steps may run side by side, but the call's transactions take turns, so that only one of them opens the attempt. */
  #inTurn<T>(transaction: () => Promise<T>): Promise<T> {
    if (!this.#try) return transaction();
    const turn = this.#lastTurn?.then(transaction) ?? transaction();
    this.#lastTurn = turn.catch(ignore);
    return turn;
  }

  /** A step that is left running can find the ledger's answer after the call has had its own. */
  #answer(answer: State): void {
    const { kind } = this.#state;
    if (kind !== "committed" && kind !== "abandoned" && kind !== "replayed" && kind !== "refused")
      this.#state = answer;
  }

  /** What the resolver is given for the error of one of the call's transactions. */
  #forResolver(error: unknown, options?: TransactOptions): unknown {
    if (isRejection(error)) {
      if (error.code !== "DEDUPE_UNAVAILABLE") this.#answer({ kind: "refused", rejection: error });
      return error;
    }
    if (!isTransient(error)) return error;
    const kind = errorKind(error);
    // A resolver may have its own handling of a lost connection, or of a transaction that failed after its callback.
    if (kind === "unreachable" || options?.hasEffects) return this.#noteTransient(error);
    return kind === "busy"
      ? unavailableFor(this.#call, error)
      : inProgress(this.#call.rule, "ledger", lockedKey(this.#call));
  }

  #noteTransient(error: unknown): unknown {
    this.#transientErrors ??= new Set();
    this.#transientErrors.add(error);
    return error;
  }
}
