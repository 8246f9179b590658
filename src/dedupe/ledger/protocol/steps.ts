import type { Call } from "../../call/call.js";
import { deserialized, serialized } from "../../call/results.js";
import { attemptUnfinished, duplicate, unavailable } from "../../rejections.js";
import type { Database, Transaction } from "../database.js";
import type { Program } from "../program.js";
import { Attempt, type Step } from "./attempt.js";
import type { Clear } from "./judge.js";
import { graceMsOf } from "./rows.js";
import type { Standing } from "./standing.js";

/** How far the resolver has followed a step: it is still waiting, it got the callback's error, or it got a value. */
type Seen = "nothing" | "error" | "value";

const ignore = (): void => {};

/** The steps of one call, which is one try of an attempt. */
export class Steps {
  readonly #call: Call;
  readonly #database: Database;
  readonly #standing: Standing;
  readonly #seen = new Map<string, Seen>();
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(call: Call, database: Database, standing: Standing) {
    this.#call = call;
    this.#database = database;
    this.#standing = standing;
    standing.useSteps();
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
      throw error;
    }

    const text = this.#serialized(name, value);
    const stored = await this.inTurn(() => this.#finish(name, text));
    return this.#answer(name, stored === text ? value : deserialized(stored, settings));
  }

  /** The user's word that every step is void can only cover what this try has seen, and other tries may have gone further. */
  abandon(): Promise<unknown> {
    const { settings, rule } = this.#call;
    const isSeen = ({ name, value }: Step): boolean =>
      this.#seen.get(name) === (value === undefined ? "error" : "value");
    return this.inTurn(() =>
      this.#withOwnAttempt(function* (tx, attempt) {
        if (!attempt.state.steps.every(isSeen)) throw attemptUnfinished(rule, undefined);
        yield* tx.lock(attempt.digests);
        yield* attempt.abandon(tx, graceMsOf(settings));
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
    function* start(tx: Transaction, attempt: Attempt): Program<Step | string> {
      const known = attempt.step(name);
      // By now the provider may have forgotten the key, and would take a retry for a new request.
      if (known && known.value === undefined && attempt.ageMs - known.firstStartMs > retryForMs)
        throw attemptUnfinished(call.rule, undefined);
      const started = known?.value ?? attempt.start(name);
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
    const outcome = await this.#standing.whenClear(this.#database, openOrResume);
    if (outcome.kind === "ran") {
      const [attemptId, started] = outcome.value;
      this.#standing.takePartIn(attemptId);
      return started;
    }
    const value = outcome.stepValues.get(name);
    // The first call committed without this step, so there is no value to give, and it must not run now.
    if (value === undefined) throw duplicate(call.rule, "ledger", undefined);
    return value;
  }

  /** The value that stands: of two overlapping tries, the first to store one wins. */
  async #finish(name: string, text: string): Promise<string> {
    const stored = await this.#withOwnAttempt(function* (tx, attempt) {
      const step = attempt.step(name) as Step;
      if (step.value !== undefined) return step.value;
      attempt.finish(step, text);
      yield* attempt.save(tx);
      return text;
    });
    // The attempt has ended. For such a late try, `#start` starts nothing: it finds the stored value, or throws.
    return stored ?? ((await this.#start(name, 0)) as string);
  }

  /** Undefined if the call has no attempt yet, or that has ended. */
  async #withOwnAttempt<T>(body: (tx: Transaction, attempt: Attempt) => Program<T>): Promise<T | undefined> {
    const { attemptId } = this.#standing;
    if (attemptId === undefined) return undefined;
    return this.#standing.transact(this.#database, [], function* (tx) {
      const attempt = yield* Attempt.lock(tx, attemptId);
      return attempt && (yield* body(tx, attempt));
    });
  }
}
