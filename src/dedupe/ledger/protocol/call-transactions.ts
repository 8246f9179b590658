import type { Call } from "../../call/call.js";
import { inProgress, isRejection, type Rejection, unavailable } from "../../rejections.js";
import type { Database, Transaction } from "../database.js";
import { errorKind } from "../errors.js";
import type { Program } from "../program.js";
import { type Clear, judge, type Replay, type Resume } from "./judge.js";
import { Rollback, transact } from "./transact.js";

/** The body of a transaction ran. To roll back with a value, it throws a `Rollback` of this. */
export interface Ran<T> {
  readonly kind: "ran";
  readonly value: T;
}

/** Runs one call's transactions, and remembers what they found: its attempt, or its replay or rejection. */
export class CallTransactions {
  readonly #call: Call;
  #usesSteps = false;
  #attemptId: string | undefined;
  #replay: Replay | undefined;
  #refusal: Rejection | undefined;

  constructor(call: Call) {
    this.#call = call;
  }

  get usesSteps(): boolean {
    return this.#usesSteps;
  }

  /** The attempt that the call has taken part in. */
  get attemptId(): string | undefined {
    return this.#attemptId;
  }

  get replayed(): boolean {
    return this.#replay !== undefined;
  }

  /** Whether the ledger has given this call its answer, which then holds for the rest of the call. */
  get answered(): boolean {
    return this.replayed || this.#refusal !== undefined;
  }

  useSteps(): void {
    this.#usesSteps = true;
  }

  takePartIn(attemptId: string): void {
    this.#attemptId = attemptId;
  }

  /** Judges the call's rows and, if nothing is in its way, runs `body` in the same transaction. */
  async whenClear<T>(
    database: Database,
    body: (tx: Transaction, clear: Clear) => Program<T>,
    mayRepeat?: () => boolean,
  ): Promise<Ran<T> | Replay> {
    if (this.#refusal) throw this.#refusal;
    if (this.#replay) return this.#replay;
    const call = this.#call;
    const tookPart = this.#attemptId !== undefined;
    for (let attemptId = this.#attemptId; ; ) {
      const situation = { attemptId, tookPart, usesSteps: this.#usesSteps };
      const judged = function* (tx: Transaction): Program<Ran<T> | Replay | Resume> {
        const verdict = yield* judge(tx, call, situation);
        if (verdict.kind !== "clear") throw new Rollback(verdict);
        return { kind: "ran", value: yield* body(tx, verdict) };
      };
      const outcome = await this.transact(database, call.identity.keySet.digests, judged, mayRepeat);
      if (outcome.kind === "replay") this.#replay = outcome;
      if (outcome.kind !== "resume") return outcome;
      attemptId = outcome.attemptId;
    }
  }

  /** `transact`, with a lost race turned into the rejection that tells the client to retry. */
  async transact<T>(
    database: Database,
    digests: readonly string[],
    body: (tx: Transaction) => Program<T>,
    mayRepeat: () => boolean = () => true,
  ): Promise<T> {
    try {
      return await transact(database, digests, body, mayRepeat);
    } catch (error) {
      if (isRejection(error) && error.code !== "DEDUPE_UNAVAILABLE") this.#refusal = error;
      // Once the user's callback has run, the resolver gets the database's own error, and may retry by itself.
      const kind = mayRepeat() ? errorKind(error) : undefined;
      if (kind === "busy") throw unavailable("ledger");
      if (kind !== "locked" && kind !== "conflict") throw error;
      // The database does not say which row it waited for.
      const { rule, identity } = this.#call;
      throw inProgress(rule, "ledger", identity.keys.length === 1 ? identity.keys[0]?.label : undefined);
    }
  }
}
