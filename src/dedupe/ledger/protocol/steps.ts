import type { Call } from "../../call/call.js";
import { deserialized, serialized } from "../../call/results.js";
import { newOwner } from "../../owner.js";
import { attemptUnfinished, duplicate, inProgress, isRejection, unavailable } from "../../rejections.js";
import type { Database, Transaction } from "../database.js";
import type { Program } from "../program.js";
import { Attempt, type Step } from "./attempt.js";
import type { CallTransactions } from "./call-transactions.js";
import type { Clear, Replay } from "./judge.js";
import { graceMsOf } from "./rows.js";

/** How far the resolver has followed a step: it is still waiting, it got the callback's error, or it got a value. */
type Seen = "nothing" | "error" | "value";

const ignore = (): void => {};

/** The steps of one call, which is one try of an attempt. */
export class Steps {
  readonly #call: Call;
  readonly #database: Database;
  readonly #transactions: CallTransactions;
  readonly #seen = new Map<string, Seen>();
  readonly #tryId = newOwner();
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(call: Call, database: Database, transactions: CallTransactions) {
    this.#call = call;
    this.#database = database;
    this.#transactions = transactions;
    transactions.useSteps();
  }

  /** Commits the step's key, then runs the callback, and then commits its value. */
  async run(name: string, callback: (key: string) => unknown, retryForMs: number): Promise<unknown> {
    const { settings, rule } = this.#call;
    if (this.#seen.has(name))
      throw new Error(`The step "${name}" was used twice in one call to ${rule.field}.`);
    this.#seen.set(name, "nothing");

    const askedAt = Date.now();
    const started = await this.inTurn(() => this.#start(name, retryForMs));
    if (typeof started === "string") return this.#answer(name, deserialized(started, settings));
    // An operator may abandon an attempt whose last start is older than the grace.
    if (Date.now() - askedAt > graceMsOf(settings)) throw unavailable("ledger");

    let value: unknown;
    try {
      value = await callback(started.key);
    } catch (error) {
      this.#seen.set(name, "error");
      // If this fails, other tries take this one for running until the grace is over.
      await this.inTurn(() => this.#stop(name)).catch(ignore);
      throw error;
    }

    const text = this.#serialized(name, value);
    const stored = await this.inTurn(() => this.#finish(started, text));
    return this.#answer(name, stored === text ? value : deserialized(stored, settings));
  }

  /** The user's word that every step is void can only cover what this try has seen, and other tries may have gone further. */
  abandon(): Promise<unknown> {
    const { settings, rule } = this.#call;
    const graceMs = graceMsOf(settings);
    const tryId = this.#tryId;
    const isSeen = ({ name, value }: Step): boolean =>
      this.#seen.get(name) === (value === undefined ? "error" : "value");
    return this.inTurn(() =>
      this.#withOwnAttempt(function* (tx, attempt) {
        const { steps } = attempt.state;
        if (!steps.every(isSeen)) throw attemptUnfinished(rule, undefined);
        if (steps.some((step) => Object.keys(attempt.othersRunning(step, tryId, graceMs)).length > 0))
          throw inProgress(rule, "ledger", undefined);
        yield* tx.lock(attempt.digests);
        yield* attempt.abandon(tx, graceMs);
      }),
    );
  }

  /** Steps may run side by side, but the call's transactions take turns, so that only one of them opens the attempt. */
  inTurn<T>(transaction: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(transaction);
    this.#lastTurn = turn.catch(ignore);
    return turn;
  }

  #answer(name: string, value: unknown): unknown {
    this.#seen.set(name, "value");
    return value;
  }

  #serialized(name: string, value: unknown): string {
    try {
      return serialized(value, this.#call.settings);
    } catch (cause) {
      throw new Error(
        `The value of the step "${name}" cannot be stored, so its outcome stays unknown. ${String(cause)}`,
        { cause },
      );
    }
  }

  /** The step to run, or its stored value. */
  async #start(name: string, retryForMs: number): Promise<Step | string> {
    const call = this.#call;
    const graceMs = graceMsOf(call.settings);
    const tryId = this.#tryId;
    function* start(tx: Transaction, attempt: Attempt): Program<Step | string> {
      const known = attempt.step(name);
      // By now the provider may have forgotten the key, and would take a retry for a new request.
      if (known && known.value === undefined && attempt.ageMs - known.firstStartMs > retryForMs)
        throw attemptUnfinished(call.rule, undefined);
      const started = known?.value ?? attempt.start(name, tryId, graceMs);
      yield* attempt.save(tx);
      return started;
    }
    function* openOrResume(
      tx: Transaction,
      { attempt = Attempt.open(call), rows }: Clear,
    ): Program<[string, Step | string]> {
      const joining = attempt.hold(call, rows, graceMs);
      if (joining.length > 0) yield* tx.write(joining, graceMs);
      return [attempt.id, yield* start(tx, attempt)];
    }

    const inOwnAttempt = await this.#withOwnAttempt(start);
    if (inOwnAttempt !== undefined) return inOwnAttempt;
    const outcome = await this.#transactions.whenClear(this.#database, openOrResume);
    if (outcome.kind === "replay") return this.#replayed(outcome, name);
    const [attemptId, started] = outcome.value;
    this.#transactions.takePartIn(attemptId);
    return started;
  }

  #replayed({ stepValues }: Replay, name: string): string {
    const value = stepValues.get(name);
    // The first call committed without this step, so there is no value to give, and it must not run now.
    if (value === undefined) throw duplicate(this.#call.rule, "ledger", undefined);
    return value;
  }

  #stop(name: string): Promise<unknown> {
    const graceMs = graceMsOf(this.#call.settings);
    const tryId = this.#tryId;
    return this.#withOwnAttempt((tx, attempt) => {
      attempt.stop(attempt.step(name) as Step, tryId, graceMs);
      return attempt.save(tx);
    });
  }

  /** The value that stands: of two overlapping tries, the first to store one wins. */
  async #finish({ name, key }: Step, text: string): Promise<string> {
    const stored = await this.#withOwnAttempt(function* (tx, attempt) {
      const step = attempt.step(name) as Step;
      if (step.value !== undefined) return step.value;
      attempt.finish(step, text);
      yield* attempt.save(tx);
      return text;
    });
    if (stored !== undefined) return stored;

    // The attempt ended while the callback ran. Such a late try is never clear: it is replayed or refused.
    try {
      return this.#replayed(
        (await this.#transactions.whenClear(this.#database, function* () {})) as Replay,
        name,
      );
    } catch (error) {
      if (isRejection(error) && error.code === "DUPLICATE_IN_PROGRESS") {
        this.#call.warn(
          "STEP_OUTLIVED_ATTEMPT",
          `The step "${name}" of ${this.#call.rule.field} returned after its attempt was abandoned. Ask the provider what it did under the key ${key}.`,
        );
      }
      throw error;
    }
  }

  /** Undefined if the call has no attempt yet, or that has ended. */
  async #withOwnAttempt<T>(body: (tx: Transaction, attempt: Attempt) => Program<T>): Promise<T | undefined> {
    const { attemptId } = this.#transactions;
    if (attemptId === undefined) return undefined;
    return this.#transactions.transact(this.#database, [], function* (tx) {
      const attempt = yield* Attempt.lock(tx, attemptId);
      return attempt && (yield* body(tx, attempt));
    });
  }
}
