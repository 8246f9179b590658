import type { GraphQLResolveInfo } from "graphql";
import type { Call } from "../guard/call.js";
import { callOf } from "../guard/claim.js";
import { restored } from "../guard/results.js";
import { storedAnswer } from "../guard/verdict.js";
import { inProgress, unavailable } from "../rejections.js";
import type { Records, TimedRecord } from "../stores/store.js";
import { graceMsFor, type Ledger, type Obstacle, type Posted, type Posting } from "./ledger.js";

const unregistered = new WeakSet<Ledger>();

class CallPosting implements Posting {
  readonly digests: readonly string[];
  readonly fingerprint: string;
  readonly graceMs: number;
  readonly #call: Call;

  constructor(call: Call) {
    this.digests = call.keySet.digests;
    this.fingerprint = call.fingerprint;
    this.graceMs = graceMsFor(call.site.settings.maxRunMs);
    this.#call = call;
  }

  writes(index: number): boolean {
    return this.#call.ttlMsOf(index) > 0;
  }

  /**
   * A row counts if it was live when the call began, however long the process has been paused
   * since. The age is taken after the rows were read, so a pause can only make more of them count.
   */
  obstacle(rows: Records<TimedRecord>): Obstacle | undefined {
    const ageMs = this.#call.ageMs();
    const live = rows.map((row) => (row && row.remainingMs + ageMs > 0 ? row : undefined));
    if (live.some(Boolean)) return { kind: "taken", rows: live };
    // The sweep may have taken a row that would count.
    return ageMs > this.graceMs ? { kind: "unavailable" } : undefined;
  }

  retentionsFor(value: unknown): ReturnType<Posting["retentionsFor"]> {
    if (!this.#call.site.isFailure(value)) return this.#call.retentionsFor(value);
    // A callback that returns an Error knows that it rolls back. Of the hook's verdict, the resolver learns nothing.
    if (!(value instanceof Error)) this.#call.ledger = "disowned";
    return undefined;
  }
}

/** What `once` does on every dialect, around the transaction that `post` runs. */
export async function once(
  ledger: Ledger,
  info: GraphQLResolveInfo,
  post: (posting: Posting) => Promise<Posted>,
): Promise<unknown> {
  const call = callOf(info, "ledger.once");
  const { site } = call;
  if (call.ledger !== "unused") {
    throw new Error(
      `ledger.once was called twice in one call to ${site.rule.field}. Do all writes in one callback.`,
    );
  }
  call.ledger = "used";
  if (site.settings.ledger !== ledger && !unregistered.has(ledger)) {
    unregistered.add(ledger);
    site.warn(
      "LEDGER_NOT_REGISTERED",
      "This ledger is never swept. Pass it to createDedupe as the ledger option.",
    );
  }

  const posted = await post(new CallPosting(call));
  if (posted.kind === "ran") return posted.value;
  if (posted.kind === "unavailable") throw unavailable("ledger");
  if (posted.kind === "contended") {
    // The database does not say which row it waited for.
    throw inProgress(site.rule, "ledger", call.keys.length === 1 ? call.keys[0]?.label : undefined);
  }
  call.ledger = "refused";
  const value = await restored(storedAnswer(call, posted.rows, "ledger") as string, site);
  call.ledger = "replayed";
  return value;
}
