import type { Call } from "../../call/call.js";
import { isFailure } from "../../call/failure.js";
import { restored, storable } from "../../call/results.js";
import { storedAnswer } from "../../call/verdict.js";
import { inProgress, unavailable } from "../../rejections.js";
import type { Callback, Database, Transaction } from "../database.js";
import { lostTransaction, troubleOf } from "../errors.js";
import { databaseOf } from "../ledger.js";
import type { Program } from "../program.js";
import { graceMsOf } from "./grace.js";
import { recordOf } from "./keys.js";

const unregistered = new WeakSet<Database>();

/** Carries a value out of a transaction, which only a throw rolls back. */
class Rollback {
  constructor(readonly value: unknown) {}
}

/** One call's use of the ledger. */
export class LedgerCall {
  readonly #call: Call;
  #state: "unused" | "locking" | "ran" | "refused" | "replayed" | "rolledBackByHook" = "unused";

  constructor(call: Call) {
    this.#call = call;
  }

  get replayed(): boolean {
    return this.#state === "replayed";
  }

  get metDuplicate(): boolean {
    return this.#state === "refused" || this.replayed;
  }

  /** Throws if the resolver's success would report a write that was rolled back. */
  confirmSuccess(): void {
    if (this.#state !== "rolledBackByHook") return;
    throw new Error(
      `isFailure called the value of ledger.once a failure, so its writes were rolled back, yet ${this.#call.rule.field} returned a success. isFailure must judge the callback's value and the resolver's alike.`,
    );
  }

  async once(database: Database, callback: Callback): Promise<unknown> {
    const call = this.#call;
    const { rule, settings, identity } = call;
    if (this.#state !== "unused") {
      throw new Error(
        `ledger.once was called twice in one call to ${rule.field}. Do all writes in one callback.`,
      );
    }
    this.#enter("locking");
    if (databaseOf(settings.ledger) !== database && !unregistered.has(database)) {
      unregistered.add(database);
      call.warn(
        "LEDGER_NOT_REGISTERED",
        "This ledger is never swept. Pass it to createDedupe as the ledger option.",
      );
    }
    try {
      return await database.transaction(identity.keySet.digests, (tx) => this.#commit(tx, callback));
    } catch (error) {
      if (!(error instanceof Rollback)) throw this.#explained(error);
      if (!this.metDuplicate) return error.value;
      const value = await restored(error.value as string, call);
      this.#enter("replayed");
      return value;
    }
  }

  #enter(state: "locking" | "replayed"): void {
    this.#state = state;
  }

  *#commit(tx: Transaction, callback: Callback): Program<unknown> {
    const call = this.#call;
    const { identity } = call;
    const { digests } = identity.keySet;
    const graceMs = graceMsOf(call.settings);
    const rows = yield* tx.lock(
      digests.filter((_, index) => identity.ttlMsOf(index) > 0),
      digests.filter((_, index) => identity.ttlMsOf(index) === 0),
    );
    const ageMs = call.ageMs();
    const live = digests.map((digest) => recordOf(rows.get(digest), ageMs));
    if (live.some(Boolean)) {
      this.#state = "refused";
      throw new Rollback(storedAnswer(call, live, "ledger"));
    }
    if (ageMs > graceMs) throw unavailable("ledger");

    this.#state = "ran";
    const value = yield* tx.run(callback);
    if (isFailure(value, call)) {
      if (!(value instanceof Error)) this.#state = "rolledBackByHook";
      throw new Rollback(value);
    }
    const kept = identity
      .retentions(identity.canReplay ? storable(value, call) : undefined)
      .map(({ ttlMs, result }, index) => ({
        digest: digests[index] as string,
        fingerprint: identity.fingerprint,
        result,
        remainingMs: ttlMs,
      }))
      .filter(({ remainingMs }) => remainingMs > 0);
    if (kept.length > 0) yield* tx.write(kept, graceMs);
    return value;
  }

  #explained(error: unknown): unknown {
    const { rule, identity } = this.#call;
    const trouble = troubleOf(error);
    if (this.#state !== "locking") return trouble === "aborted" ? lostTransaction("PostgreSQL") : error;
    if (trouble === "busy") return unavailable("ledger");
    return trouble
      ? inProgress(rule, "ledger", identity.keys.length === 1 ? identity.keys[0]?.label : undefined)
      : error;
  }
}
