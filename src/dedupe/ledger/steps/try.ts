import type { Call } from "../../engine/call.js";
import { newOwner } from "../../owner.js";
import { attemptUndoing, attemptUnfinished, inProgress } from "../../rejections.js";
import type { ClaimRows, Transaction } from "../database.js";
import type { Program } from "../program.js";
import { graceMsOf } from "../protocol/rows.js";
import { type Attempt, type Step, UNDO } from "./attempt.js";

/** What the resolver has got from a step: the callback's error, or a value. */
type Seen = "error" | "value";

/**
 * One run of the resolver, as a try of an attempt: what it has seen of the steps, and so what it may do.
 * Each generator is the body of a transaction that has locked the attempt.
 */
export class Try {
  /** The attempt that it has joined. */
  attemptId: string | undefined;
  readonly #call: Call;
  readonly #id = newOwner();
  readonly #graceMs: number;
  readonly #asked = new Set<string>();
  readonly #seen = new Map<string, Seen>();

  constructor(call: Call) {
    this.#call = call;
    this.#graceMs = graceMsOf(call.settings);
    this.attemptId = call.resumes?.attemptId;
    for (const name of call.resumes?.seenSteps ?? []) this.see(name, "value");
  }

  ask(name: string): void {
    if (this.#asked.has(name))
      throw new Error(`The step "${name}" was used twice in one call to ${this.#call.rule.field}.`);
    this.#asked.add(name);
  }

  see(name: string, seen: Seen): void {
    this.#seen.set(name, seen);
  }

  /** Adds the call's keys to the attempt, which may be new. */
  *join(tx: Transaction, attempt: Attempt, rows: ClaimRows): Program<void> {
    const joining = attempt.hold(this.#call, rows, this.#graceMs);
    if (joining.length > 0) yield* tx.write(joining, this.#graceMs);
  }

  /** The step, noted as started unless it has its value. */
  *start(tx: Transaction, attempt: Attempt, name: string, retryForMs: number): Program<Step> {
    if (attempt.isUndoing) throw attemptUndoing(this.#call.rule);
    const known = attempt.step(name);
    // By now the provider may have forgotten the key, and would take a retry for a new request.
    if (known && known.value === undefined && attempt.ageMs - known.firstStartMs > retryForMs)
      throw attemptUnfinished(this.#call.rule);
    const step = known?.value === undefined ? attempt.start(name, this.#id, this.#graceMs) : known;
    yield* attempt.save(tx);
    return step;
  }

  stop(tx: Transaction, attempt: Attempt, name: string): Program<void> {
    attempt.stop(attempt.step(name) as Step, this.#id, this.#graceMs);
    return attempt.save(tx);
  }

  /** The value that stands: of two overlapping tries, the first to store one wins. */
  *finish(tx: Transaction, attempt: Attempt, name: string, text: string): Program<string> {
    const step = attempt.step(name) as Step;
    if (step.value !== undefined) return step.value;
    // The try is about to act on the value, so an operator who saw none must wait out another grace.
    attempt.finish({ ...step, lastStartMs: attempt.ageMs }, text);
    yield* attempt.save(tx);
    return text;
  }

  /** An attempt cannot succeed while one of its steps may have moved money that this try knows nothing of. */
  assertMayCommit(attempt: Attempt): void {
    const isSettled = ({ name, value }: Step): boolean =>
      value !== undefined && this.#seen.get(name) === "value";
    if (attempt.isUndoing) throw attemptUndoing(this.#call.rule);
    if (!attempt.steps.every(isSettled)) throw attemptUnfinished(this.#call.rule);
  }

  *abandon(tx: Transaction, attempt: Attempt): Program<true> {
    if (attempt.isUndoing) throw attemptUndoing(this.#call.rule);
    this.#assertMayGiveUp(attempt);
    yield* tx.lock(attempt.digests);
    yield* attempt.abandon(tx, this.#graceMs);
    return true;
  }

  /** Marks the attempt, so that no try can commit it any more. Returns the key for the provider. */
  *startUndoing(tx: Transaction, attempt: Attempt): Program<string> {
    this.#assertMayGiveUp(attempt);
    const { key } = attempt.start(UNDO, this.#id, this.#graceMs);
    yield* attempt.save(tx);
    return key;
  }

  *finishUndoing(tx: Transaction, attempt: Attempt): Program<void> {
    this.#assertMayGiveUp(attempt);
    yield* tx.lock(attempt.digests);
    yield* attempt.endUndone(tx, this.#graceMs);
  }

  /**
   * The resolver can vouch only for what it has seen, and other tries may have gone further. Once the attempt
   * is undoing, an earlier try has vouched for the unknown steps, and nobody can run them again.
   */
  #assertMayGiveUp(attempt: Attempt): void {
    const { rule } = this.#call;
    const steps = attempt.steps.filter(({ value }) => value !== undefined || !attempt.isUndoing);
    if (!steps.every(({ name, value }) => this.#seen.get(name) === (value === undefined ? "error" : "value")))
      throw attemptUnfinished(rule);
    if (steps.some((step) => Object.keys(attempt.othersRunning(step, this.#id, this.#graceMs)).length > 0))
      throw inProgress(rule, "ledger");
  }
}
