// One call's use of the ledger: `once`, and how the call ends. state.ts has the rules, and steps/ the attempts.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Call, Ending } from "../../engine/call.js";
import type { DatabaseSession, KeysAfter, Lease } from "../../engine/database-guard.js";
import { waitForStore } from "../../engine/store-wait.js";
import { A_FUNCTION, checkOptions } from "../../options.js";
import { attemptUnfinished } from "../../rejections.js";
import type { Claim, Mode, OnceOptions } from "../../types.js";
import type { Callback, TransactionOptions } from "../database.js";
import { hadNoTurn, isTransient } from "../errors.js";
import { abandon, leaveOpen, step, undo, withSignal } from "../steps/actions.js";
import { Try } from "../steps/try.js";
import { type LedgerReplay, type NoConflict, unavailableFor } from "./judge.js";
import { freeInStore } from "./keys.js";
import { observeOnce } from "./observe.js";
import {
  type LedgerContext,
  type OnceEnding,
  type OnceRequest,
  runOnce,
  warnIfNothingWritten,
  writeSuccess,
} from "./once.js";
import { keysAfter, verdictOf } from "./state.js";
import { transact } from "./transact.js";
import { Transactions } from "./transactions.js";

/**
 * After a step, or once an open attempt has refused it, a call is judged as under "enforce" whatever its mode.
 * Otherwise it could write past a charge.
 */
function modeOf(own: Transactions): Mode {
  if (own.try || own.state.kind === "refused") return "enforce";
  // A guest's call is observed in the store only.
  return own.call.isGuest ? "off" : own.call.mode;
}

export class Session implements DatabaseSession {
  readonly #own: Transactions;
  readonly #context: LedgerContext;

  constructor(call: Call, context: LedgerContext, lease: Lease) {
    this.#own = new Transactions(call, context.database, lease);
    this.#context = context;
  }

  get replayed(): boolean {
    return "replay" in this.#own.state;
  }

  get keysAfter(): KeysAfter {
    return keysAfter(this.#own.state, this.#own.try !== undefined);
  }

  step(...[name, callback, options = {}]: Parameters<Claim["step"]>): Promise<never> {
    if (typeof callback !== "function") throw new TypeError("step takes a name and a function.");
    const send = (key: string, attemptId: string): unknown =>
      withSignal(this.#own, (signal) => callback({ key, signal, attemptId }));
    return step(this.#own, name, send, options) as Promise<never>;
  }

  leaveOpen(): void {
    leaveOpen(this.#own);
  }

  abandon(): Promise<void> {
    return this.#own.holdingCall(abandon(this.#own));
  }

  undo(callback: Parameters<Claim["undo"]>[0]): Promise<void> {
    if (typeof callback !== "function") throw new TypeError("undo takes a function.");
    return undo(this.#own, (key) => withSignal(this.#own, (signal) => callback({ key, signal })));
  }

  once(
    callback: Callback,
    options: OnceOptions<never> | undefined,
    info: TransactionOptions["info"],
  ): Promise<unknown> {
    const own = this.#own;
    const { call } = own;
    if (options) checkOptions("ledger.once", options, { forget: A_FUNCTION });
    try {
      if (call.skippedRejection && own.try) throw call.skippedRejection.error;
      own.act("once");
    } catch (error) {
      throw own.noteRejection(error);
    }
    const forget = options?.forget;
    return own.holdingCall(
      this.#once({ call, context: this.#context, callback, forget, info, hasEffects: false }),
    );
  }

  async #once(once: OnceRequest): Promise<unknown> {
    const own = this.#own;
    const { call, database } = own;
    let mode = modeOf(own);
    let keys: KeysAfter = mode === "off" ? "followResolver" : "deferToLedger";
    let ending: OnceEnding | LedgerReplay | undefined;
    try {
      if (mode === "observe") {
        const observed = await observeOnce(once);
        if (observed.kind === "heldByAttempt") mode = "enforce";
        else if (observed.kind === "taken") keys = observed.hasRows ? "free" : "followResolver";
        else ending = observed;
      }
      ending ??= await (mode === "enforce"
        ? own.lockAndRun((tx, found) => runOnce(tx, once, this.#committable(found)), once)
        : transact(database, [], (tx) => runOnce(tx, once, undefined), once));
    } catch (error) {
      own.noteRejection(error);
      own.move({ kind: "rolledBack" });
      // The limit on callbacks is the ledger's own, so its failure is a rejection in every mode.
      throw hadNoTurn(error) ? unavailableFor(call, error) : error;
    }

    switch (ending.kind) {
      case "replay":
        return ending.restore();
      case "threw":
        own.move({ kind: "rolledBack" });
        throw mode === "enforce" && isTransient(ending.error)
          ? own.noteTransient(ending.error)
          : ending.error;
      case "failure":
        // A callback that returns an Error knows that it rolls back.
        own.move({ kind: ending.value instanceof Error ? "rolledBack" : "rolledBackByIsFailure" });
        return ending.value;
      case "committed":
        own.move({ kind: "committed", value: ending.value, keys });
        if (ending.wrote !== undefined) warnIfNothingWritten(once, ending.wrote);
        if (ending.forgotten.length > 0)
          await waitForStore(
            call,
            Promise.all(ending.forgotten.map((keys) => freeInStore(call, database, keys))),
          );
        return ending.value;
    }
  }

  async finish(ending: Ending): Promise<Ending> {
    const own = this.#own;
    do {
      await own.running;
      // The `catch` of a `once` that the resolver did not await may be about to start another.
      if (own.state.kind === "rolledBack" && ending.kind === "succeeded") await nextTurn();
    } while (own.running);
    try {
      return await this.#end(ending);
    } catch (error) {
      return { kind: "threw", error: own.forClient(error) };
    }
  }

  async #end(ending: Ending): Promise<Ending> {
    const { call, state } = this.#own;
    const verdict = verdictOf(state, ending.kind);
    const result = ending.kind === "threw" ? undefined : ending.result;
    switch (verdict.kind) {
      case "asResolved":
        if (ending.kind === "threw") throw ending.error;
        return ending;
      case "failed":
      case "replayed":
        return { kind: verdict.kind, result };
      case "commit":
        return this.#commit(result);
      case "ownCommit":
        return { kind: "succeeded", result: verdict.value };
      case "storedResult":
        return { kind: "replayed", result: await verdict.replay.restore() };
      case "rejection":
        throw verdict.rejection;
      case "attemptUnfinished":
        throw attemptUnfinished(call.rule);
      case "falseSuccess":
        throw new Error(
          `isFailure called the value of ledger.once a failure, so its writes were rolled back, yet ${call.rule.field} returned a success. isFailure must judge the callback's value and the resolver's alike.`,
        );
    }
  }

  /** Ends the attempt with the result of a resolver that did not call `once`. */
  async #commit(result: unknown): Promise<Ending> {
    const own = this.#own;
    const committable = (found: NoConflict): NoConflict => this.#committable(found);
    const outcome = await own.lockAndRun(function* (tx, found) {
      yield* writeSuccess(tx, own.call, committable(found), result);
      return { kind: "committed" as const };
    });
    if (outcome.kind === "replay") return { kind: "replayed", result: await outcome.restore() };
    own.move({ kind: "committed", value: result, keys: "deferToLedger" });
    return { kind: "succeeded", result };
  }

  #committable(found: NoConflict): NoConflict {
    if (found.attempt) (this.#own.try ?? new Try(this.#own.call)).assertMayCommit(found.attempt);
    return found;
  }
}
