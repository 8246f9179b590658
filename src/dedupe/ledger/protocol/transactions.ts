import { ageMsOf, type Call, waitMsOf } from "../../engine/call.js";
import type { Lease } from "../../engine/database-guard.js";
import { report } from "../../engine/reporting.js";
import { ignore } from "../../promises.js";
import { attemptUndoing, inProgress, isRejection, RETRY_AFTER_MS, type Rejection } from "../../rejections.js";
import type { Database, Transaction } from "../database.js";
import { errorKind, isTransient, provesRollback } from "../errors.js";
import type { Program } from "../program.js";
import { Attempt } from "../steps/attempt.js";
import { Try } from "../steps/try.js";
import { type Body, judged, type LedgerReplay, lockedKey, unavailableFor } from "./judge.js";
import type { OnceEnding } from "./once.js";
import { graceMsOf } from "./rows.js";
import { type Action, type Event, next, OBJECTIONS, type Objection, type State } from "./state.js";
import { type TransactOptions, transact } from "./transact.js";

function errorFor(objection: Objection, action: Action, { rule }: Call): Error {
  switch (objection) {
    case "undoing":
      return attemptUndoing(rule);
    case "stepTooLate":
      return new Error("step must come before ledger.once and abandon, not inside or after them.");
    case "onceTwice":
      return new Error(
        `ledger.once was called twice in one call to ${rule.field}. Do all writes in one callback.`,
      );
    case "onceAfterAbandon":
      return new Error("ledger.once cannot follow abandon, which has freed the keys.");
    case "insideOnce":
      return new Error(`${action} cannot be called inside ledger.once.`);
  }
}

/** Whether the rows of the call's commit would still stop a retry, after the pause that we ask of it. */
function stopsRetry({ identity }: Call): boolean {
  return identity.keys.some(({ ttlMs }) => ttlMs > (RETRY_AFTER_MS.DEDUPE_UNAVAILABLE ?? 0));
}

/** The database's error may hold an address or SQL, so only an event has it. */
function commitUnknown(call: Call, error: unknown): Error {
  report(call, { type: "storeError", operation: "ledger", error });
  return new Error(
    `The database failed as ${call.rule.field} was committing, so its writes may or may not have been saved.`,
  );
}

/** One call's transactions, and the state to which they have brought it. */
export class Transactions {
  /** Undefined while the call has asked for no step. */
  try: Try | undefined;
  #state: State;
  #lastTurn: Promise<unknown> | undefined;
  /** The `once` and `abandon` that are under way. */
  #running: Set<Promise<unknown>> | undefined;
  /** The database's errors that the resolver was given, and that a retry may get past. */
  #transientErrors: Set<unknown> | undefined;

  constructor(
    readonly call: Call,
    readonly database: Database,
    readonly lease: Lease,
  ) {
    this.#state = { kind: call.resumes ? "leftOpen" : "unused" };
    this.try = call.resumes && new Try(call);
  }

  get state(): State {
    return this.#state;
  }

  move(event: Event): void {
    this.#state = next(this.#state, event);
  }

  /** Throws if the state does not allow the action. */
  assertAllowed(action: Action): void {
    const objection = OBJECTIONS[this.#state.kind][action];
    if (objection) throw errorFor(objection, action, this.call);
  }

  act(action: Action): void {
    this.assertAllowed(action);
    this.move({ kind: action });
  }

  /** Keeps the call from ending before `work` has, even if the resolver does not await it. */
  async holdingCall<T>(work: Promise<T>): Promise<T> {
    this.#running ??= new Set();
    this.#running.add(work);
    try {
      return await work;
    } finally {
      this.#running.delete(work);
    }
  }

  /** What the call must wait for before it ends, if anything. */
  get running(): Promise<unknown> | undefined {
    return this.#running?.size ? Promise.allSettled(this.#running) : undefined;
  }

  /** Runs `body` with the call's keys locked, unless the ledger has the call's answer. Throws its rejection. */
  lockAndRun<T extends { readonly kind: OnceEnding["kind"] | "started"; readonly attemptId?: string }>(
    body: Body<T>,
    options?: TransactOptions,
  ): Promise<T | LedgerReplay> {
    const { call, database } = this;
    return this.#inTurn(async () => {
      const state = this.#state;
      if (state.kind === "refused") throw state.rejection;
      if ("replay" in state) return state.replay;
      const thisTry = this.try;
      let attemptId = thisTry?.attemptId;
      const hasJoined = attemptId !== undefined;
      // A try that has joined its attempt is no duplicate, and may have charged, so it always waits a little.
      const waitMs = database.isPolled && !hasJoined ? waitMsOf(call) - call.waitedMs : undefined;
      try {
        for (;;) {
          const judgedBody = judged(call, { attemptId, hasJoined, usesSteps: thisTry !== undefined }, body);
          const outcome = await transact(database, call.identity.keySet.digests, judgedBody, options, waitMs);
          if (outcome.kind === "reject") throw this.#unlessTooSlow(outcome.rejection);
          if (outcome.kind === "replay") this.move({ kind: "replayed", replay: outcome });
          if (outcome.kind === "started" && thisTry) thisTry.attemptId = outcome.attemptId;
          if (outcome.kind !== "join") return outcome;
          attemptId = outcome.attemptId;
        }
      } catch (error) {
        throw this.#forResolver(error, options);
      }
    });
  }

  /** A call that is older than the grace may retry if it was paused. One that is simply slow would fail in every try. */
  #unlessTooSlow(rejection: Rejection): Error {
    const { call } = this;
    const graceMs = graceMsOf(call.settings);
    const isSlow = call.settings.maxRunMs === Infinity && ageMsOf(call) > graceMs && this.lease.isHeld;
    if (!isSlow || rejection.code !== "DEDUPE_UNAVAILABLE") return rejection;
    return new Error(
      `${call.rule.field} reached the ledger after more than ${graceMs / 1000} s, too late to rule out a duplicate. Set the maxRunMs option to the longest that a call may take.`,
    );
  }

  /** Runs `body` with the call's attempt locked. Undefined if the call has joined none yet, or that has ended. */
  inOwnAttempt<T>(body: (tx: Transaction, attempt: Attempt) => Program<T>): Promise<T | undefined> {
    return this.#inTurn(async () => {
      const attemptId = this.try?.attemptId;
      if (attemptId === undefined) return undefined;
      try {
        return await Attempt.change(this.database, attemptId, body);
      } catch (error) {
        throw this.#forResolver(error);
      }
    });
  }

  /** Steps may run side by side, but the call's transactions take turns, so that only one of them opens the attempt. */
  #inTurn<T>(transaction: () => Promise<T>): Promise<T> {
    if (!this.try) return transaction();
    const turn = this.#lastTurn?.then(transaction) ?? transaction();
    this.#lastTurn = turn.catch(ignore);
    return turn;
  }

  /** What the resolver is given for the error of one of the call's transactions. */
  #forResolver(error: unknown, options?: TransactOptions): unknown {
    if (!isTransient(error)) return error;
    const kind = errorKind(error);
    // Not only a lost connection can hide a commit: the error may be that of a hook which the ORM runs after it.
    if (options?.mayCommit && !stopsRetry(this.call) && !provesRollback(error))
      return commitUnknown(this.call, error);
    // A resolver may have its own handling of a lost connection, or of a transaction that failed after its callback.
    if (kind === "unreachable" || options?.hasEffects) return this.noteTransient(error);
    return kind === "busy"
      ? unavailableFor(this.call, error)
      : inProgress(this.call.rule, "ledger", lockedKey(this.call));
  }

  /** Makes a rejection the call's answer, unless it only says that the ledger could not tell. Returns the error. */
  noteRejection(error: unknown): unknown {
    if (isRejection(error) && error.code !== "DEDUPE_UNAVAILABLE")
      this.move({ kind: "refused", rejection: error });
    return error;
  }

  noteTransient(error: unknown): unknown {
    this.#transientErrors ??= new Set();
    this.#transientErrors.add(error);
    return error;
  }

  /** An error of the database that the resolver let through becomes one that tells the client to retry. */
  forClient(error: unknown): unknown {
    return this.#transientErrors?.has(error) ? unavailableFor(this.call, error) : error;
  }
}
