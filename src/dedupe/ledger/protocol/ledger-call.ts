import type { Call } from "../../call/call.js";
import { restored } from "../../call/results.js";
import { type Check, checkOptions, integer } from "../../options.js";
import { unavailable } from "../../rejections.js";
import { isKept, type KeySet } from "../../stores/store.js";
import type { OnceOptions } from "../../types.js";
import type { Callback, Database } from "../database.js";
import { errorKind } from "../errors.js";
import { databaseOf } from "../ledger.js";
import { CallTransactions } from "./call-transactions.js";
import { assertStepsKnown, writeSuccess } from "./commit.js";
import { freeForgotten, readRecords } from "./keys.js";
import { type KeysOf, type OnceRequest, once } from "./once.js";
import { Steps } from "./steps.js";
import { registeredDatabase } from "./unfinished.js";

/** Just under the 24 hours for which Stripe, for one, remembers a key. */
const DEFAULT_RETRY_FOR_MS = 23 * 3_600_000;
const A_FUNCTION: Check = ["a function", (value) => typeof value === "function"];

const unregistered = new WeakSet<Database>();

/** "rolledBackByHook": `isFailure` judged the callback's value, and the resolver has not been told. */
type Phase =
  "beforeOnce" | "inOnce" | "rolledBack" | "rolledBackByHook" | "committed" | "replayed" | "abandoned";

/** One call's use of the ledger: `step`, `abandon` and `once`, and the order in which they may come. */
export class LedgerCall {
  readonly #call: Call;
  readonly #keysOf: KeysOf;
  readonly #transactions: CallTransactions;
  #steps: Steps | undefined;
  #phase: Phase = "beforeOnce";
  #closed = false;
  #committedIn: Database | undefined;
  /** The last error of `once` that a retry may get past. */
  #transientError: unknown;

  constructor(call: Call, keysOf: KeysOf) {
    this.#call = call;
    this.#keysOf = keysOf;
    this.#transactions = new CallTransactions(call);
  }

  get replayed(): boolean {
    return this.#transactions.replayed;
  }

  /** Whether the ledger that `createDedupe` was given has the call's keys. */
  get hasKeys(): boolean {
    return this.#phase === "committed" && this.#committedIn === databaseOf(this.#call.settings.ledger);
  }

  /**
   * Whether the store must free the keys whatever the resolver says. After a replay or a rejection, the rows
   * are another call's, whose window this one must not extend. An open attempt must stay within reach of a retry.
   */
  get freesKeys(): boolean {
    if (this.#phase === "committed") return false;
    return this.#transactions.answered || this.#transactions.usesSteps || this.#phase === "abandoned";
  }

  /** Whether the resolver's success has yet to be written or replayed, because it ran steps and no `once`. */
  get mustEndAttempt(): boolean {
    const { usesSteps, answered, replayed } = this.#transactions;
    return usesSteps && (replayed || !answered) && this.#phase === "beforeOnce";
  }

  /** The resolver has returned. A step that it has left behind would open an attempt that nothing ends. */
  close(): void {
    this.#closed = true;
  }

  async step(
    name: string,
    callback: (key: string) => unknown,
    options: { retryForMs?: number | undefined },
  ): Promise<unknown> {
    const { settings, rule, identity } = this.#call;
    if (typeof name !== "string" || name === "")
      throw new TypeError("step: the name must be a string that is not empty.");
    checkOptions("step", options, { retryForMs: integer(0, Number.MAX_SAFE_INTEGER) });
    const database = registeredDatabase(settings, "step");
    if (!identity.canReplay) {
      throw new Error(
        `step needs a call that can be replayed. Give ${rule.field} onDuplicate: REPLAY, or require an idempotency key.`,
      );
    }
    if (this.#phase !== "beforeOnce")
      throw new Error("step must come before ledger.once and abandon, not inside or after them.");
    if (this.#closed)
      throw new Error(`The call to ${rule.field} has ended. Await every step inside the resolver.`);
    this.#steps ??= new Steps(this.#call, database, this.#transactions);
    return this.#steps.run(name, callback, options.retryForMs ?? DEFAULT_RETRY_FOR_MS);
  }

  async abandon(): Promise<void> {
    if (this.#phase === "inOnce") throw new Error("abandon cannot be called inside ledger.once.");
    if (this.#phase === "committed" || this.#phase === "replayed") return;
    this.#phase = "abandoned";
    await this.#steps?.abandon();
  }

  async once(
    database: Database,
    callback: Callback,
    options: OnceOptions<never> | undefined,
  ): Promise<unknown> {
    if (options) checkOptions("ledger.once", options, { forget: A_FUNCTION });
    this.#assertMayRunOnce(database);
    this.#phase = "inOnce";
    try {
      return await this.#runOnce({ database, callback, forget: options?.forget, keysOf: this.#keysOf });
    } catch (error) {
      if (this.#phase === "inOnce") this.#phase = "rolledBack";
      const kind = errorKind(error);
      if (kind === "conflict" || kind === "locked" || kind === "busy") this.#transientError = error;
      throw error;
    }
  }

  /** Writes the resolver's success, and returns the answer: the stored one, if another try has ended the attempt. */
  async endAttempt(result: unknown): Promise<unknown> {
    const call = this.#call;
    const database = registeredDatabase(call.settings, "step");
    const outcome = await this.#inTurn(() =>
      this.#transactions.whenClear(database, (tx, clear) => {
        assertStepsKnown(call, clear);
        return writeSuccess(tx, call, clear, result);
      }),
    );
    if (outcome.kind === "replay") return restored(outcome.result, call);
    this.#noteCommit(database);
    return result;
  }

  /** Throws if the resolver's success would report a write that is not there. */
  assertNotRolledBack(): void {
    if (this.#phase !== "rolledBackByHook") return;
    throw new Error(
      `isFailure called the value of ledger.once a failure, so its writes were rolled back, yet ${this.#call.rule.field} returned a success. isFailure must judge the callback's value and the resolver's alike.`,
    );
  }

  /** A deadlock or a serialization failure that the resolver let through becomes an error that tells the client to retry. */
  forClient(error: unknown): unknown {
    return error !== undefined && error === this.#transientError ? unavailable("ledger") : error;
  }

  #assertMayRunOnce(database: Database): void {
    const call = this.#call;
    if (this.#phase === "abandoned")
      throw new Error("ledger.once cannot follow abandon, which has freed the keys.");
    if (this.#phase === "inOnce" || this.#phase === "committed" || this.#phase === "replayed") {
      throw new Error(
        `ledger.once was called twice in one call to ${call.rule.field}. Do all writes in one callback.`,
      );
    }
    if (database === databaseOf(call.settings.ledger)) return;
    if (this.#steps)
      throw new Error("After a step, once must be called on the ledger that createDedupe was given.");
    if (!unregistered.has(database))
      call.warn(
        "LEDGER_NOT_REGISTERED",
        "This ledger is never swept. Pass it to createDedupe as the ledger option.",
      );
    unregistered.add(database);
  }

  async #runOnce(request: OnceRequest): Promise<unknown> {
    const ending = await this.#inTurn(() => once(this.#call, this.#transactions, request));
    switch (ending.kind) {
      case "replay":
        this.#phase = "replayed";
        return restored(ending.result, this.#call);
      case "threw":
        throw ending.error;
      case "failure":
        // A callback that returns an Error knows that it rolls back.
        this.#phase = ending.value instanceof Error ? "rolledBack" : "rolledBackByHook";
        return ending.value;
      case "committed":
        this.#noteCommit(request.database);
        if (ending.forgotten.length > 0)
          await Promise.all(ending.forgotten.map((keys) => this.#freeInStore(request.database, keys)));
        return ending.value;
    }
  }

  #inTurn<T>(transaction: () => Promise<T>): Promise<T> {
    return this.#steps ? this.#steps.inTurn(transaction) : transaction();
  }

  #noteCommit(database: Database): void {
    this.#phase = "committed";
    this.#committedIn = database;
  }

  /** The commit stands if this fails: the next call for a permanent key finds that its row is gone. */
  async #freeInStore(database: Database, keys: KeySet): Promise<void> {
    const { store } = this.#call.settings;
    try {
      const records = await store.read(keys);
      if (records.some(isKept))
        await freeForgotten(
          store,
          keys,
          { records, rows: await readRecords(database, keys.digests) },
          isKept,
        );
    } catch (error) {
      this.#call.report({ type: "storeError", operation: "release", error });
    }
  }
}
