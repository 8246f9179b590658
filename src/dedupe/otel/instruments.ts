import type { Counter, Histogram, Meter } from "@opentelemetry/api";
import type { DedupeEvent } from "../events.js";

const BUCKETS_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 15, 60];

/** The packaged server's metrics. Attributes come from the schema and from fixed lists, never from a request. */
export class Instruments {
  readonly #calls: Counter;
  readonly #rejections: Counter;
  readonly #observed: Counter;
  readonly #ledgerHits: Counter;
  readonly #proceeded: Counter;
  readonly #leasesLost: Counter;
  readonly #storeErrors: Counter;
  readonly #wait: Histogram;
  readonly #hold: Histogram;

  constructor(meter: Meter) {
    const counter = (name: string, description: string): Counter =>
      meter.createCounter(`dedupe.${name}`, { description });
    const histogram = (name: string, description: string): Histogram =>
      meter.createHistogram(`dedupe.${name}`, {
        description,
        unit: "s",
        advice: { explicitBucketBoundaries: BUCKETS_SECONDS },
      });
    this.#calls = counter("calls", "Calls to guarded fields, by how they ended.");
    this.#rejections = counter("rejections", "Rejected calls, by their error's code.");
    this.#observed = counter("observed", "Calls that ran under observe, by what enforce would have done.");
    this.#ledgerHits = counter("ledger_hits", "Calls that got past the store, and that the ledger stopped.");
    this.#proceeded = counter("proceeded", "Calls that ran without the store.");
    this.#leasesLost = counter("leases_lost", "Leases lost while their resolver ran.");
    this.#storeErrors = counter("store_errors", "Store operations that failed or timed out.");
    this.#wait = histogram("wait", "Time queued behind a running call, of the calls that queued.");
    this.#hold = histogram("hold", "Time in the resolver, of the calls that reached it.");
  }

  record(event: DedupeEvent): void {
    if (event.type === "warning") return;
    const { field } = event;
    if (event.type === "proceeded") this.#proceeded.add(1, { field });
    else if (event.type === "observed")
      this.#observed.add(1, { field, would: event.would, ...(event.code && { code: event.code }) });
    else if (event.type === "leaseLost") this.#leasesLost.add(1, { field, reason: event.reason });
    else if (event.type === "storeError") this.#storeErrors.add(1, { field, operation: event.operation });
    else {
      const code = event.type === "rejected" ? event.code : undefined;
      this.#calls.add(1, { field, outcome: event.type });
      if (code) this.#rejections.add(1, { field, code });
      if ("source" in event && event.source === "ledger" && code !== "DEDUPE_UNAVAILABLE")
        this.#ledgerHits.add(1, { field });
      if (event.waitedMs > 0) this.#wait.record(event.waitedMs / 1000, { field });
      if (event.heldMs > 0) this.#hold.record(event.heldMs / 1000, { field });
    }
  }
}
