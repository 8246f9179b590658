import type { GraphQLResolveInfo } from "graphql";
import { attachedTo } from "../call/attached.js";
import type { Call } from "../call/call.js";
import { isFailure } from "../call/failure.js";
import { restored, storable } from "../call/results.js";
import { storedAnswer } from "../call/verdict.js";
import { inProgress, unavailable } from "../rejections.js";
import type { Records, TimedRecord } from "../stores/store.js";
import { graceMsFor, type Ledger, type Obstacle, type Posted, type Posting } from "./ledger.js";

const unregistered = new WeakSet<Ledger>();

/** One call's use of the ledger. */
export class LedgerCall {
  readonly #call: Call;
  #state: "unused" | "used" | "refused" | "replayed" | "rolledBackByHook" = "unused";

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

  async once(ledger: Ledger, post: (posting: Posting) => Promise<Posted>): Promise<unknown> {
    const call = this.#call;
    const { rule, settings, identity } = call;
    if (this.#state !== "unused") {
      throw new Error(
        `ledger.once was called twice in one call to ${rule.field}. Do all writes in one callback.`,
      );
    }
    this.#state = "used";
    if (settings.ledger !== ledger && !unregistered.has(ledger)) {
      unregistered.add(ledger);
      call.warn(
        "LEDGER_NOT_REGISTERED",
        "This ledger is never swept. Pass it to createDedupe as the ledger option.",
      );
    }
    const graceMs = graceMsFor(settings.maxRunMs);
    const posted = await post({
      digests: identity.keySet.digests,
      fingerprint: identity.fingerprint,
      graceMs,
      writes: (index) => identity.ttlMsOf(index) > 0,
      obstacle(rows: Records<TimedRecord>): Obstacle | undefined {
        const ageMs = call.ageMs();
        const live = rows.map((row) => (row && row.remainingMs + ageMs > 0 ? row : undefined));
        if (live.some(Boolean)) return { kind: "taken", rows: live };
        return ageMs > graceMs ? { kind: "unavailable" } : undefined;
      },
      retentionsFor: (value) => {
        if (!isFailure(value, call))
          return identity.retentions(identity.canReplay ? storable(value, call) : undefined);
        if (!(value instanceof Error)) this.#state = "rolledBackByHook";
        return undefined;
      },
    });
    if (posted.kind === "ran") return posted.value;
    if (posted.kind === "unavailable") throw unavailable("ledger");
    if (posted.kind === "contended") {
      // The database does not say which row it waited for.
      throw inProgress(rule, "ledger", identity.keys.length === 1 ? identity.keys[0]?.label : undefined);
    }
    this.#state = "refused";
    const value = await restored(storedAnswer(call, posted.rows, "ledger") as string, call);
    this.#state = "replayed";
    return value;
  }
}

export async function once(
  ledger: Ledger,
  info: GraphQLResolveInfo,
  post: (posting: Posting) => Promise<Posted>,
): Promise<unknown> {
  return attachedTo<{ ledger: LedgerCall }>(info, "ledger.once").ledger.once(ledger, post);
}
