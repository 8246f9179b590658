import { Counter, collectDefaultMetrics, Histogram, Registry } from "prom-client";
import type { DedupeEvent } from "../dedupe/index.js";

const BUCKETS_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 15, 60];

const OUTCOMES = ["succeeded", "failed", "replayed", "rejected"];
const REJECTION_CODES = [
  "DUPLICATE",
  "DUPLICATE_IN_PROGRESS",
  "IDEMPOTENCY_KEY_MISMATCH",
  "IDEMPOTENCY_KEY_REQUIRED",
  "EARLIER_CALL_FAILED",
  "DEDUPE_UNAVAILABLE",
  "CALLER_REQUIRED",
  "BAD_USER_INPUT",
];
const LEASE_LOSSES = ["expired", "gone", "maxRunMs"];
const STORE_OPERATIONS = ["acquire", "renew", "keep", "release", "ledger"];

export interface Metrics {
  readonly registry: Registry;
  record(event: DedupeEvent): void;
  recordBusy(): void;
  /** Prometheus cannot see the first increase of a series that did not exist before it. */
  startAtZero(fields: readonly string[]): void;
}

/** Labels come from the schema and from fixed lists, never from a request. */
export function createMetrics(): Metrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const counter = (name: string, help: string, ...labels: string[]): Counter =>
    new Counter({ name, help, labelNames: ["field", ...labels], registers: [registry] });
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, labelNames: ["field"], buckets: BUCKETS_SECONDS, registers: [registry] });

  const calls = counter("dedupe_calls_total", "Calls to guarded fields, by how they ended.", "outcome");
  const rejections = counter("dedupe_rejections_total", "Rejected calls, by their error's code.", "code");
  const observed = counter(
    "dedupe_observed_total",
    "Calls that ran under observe, by what enforce would have done.",
    "would",
    "code",
  );
  const ledgerHits = counter(
    "dedupe_ledger_hits_total",
    "Calls that got past the store, and that the ledger replayed or refused.",
  );
  const proceeded = counter("dedupe_proceeded_total", "Calls that ran without the store.");
  const leasesLost = counter("dedupe_leases_lost_total", "Leases lost while their resolver ran.", "reason");
  const storeErrors = counter(
    "dedupe_store_errors_total",
    "Store operations that failed or timed out.",
    "operation",
  );
  const waiting = histogram(
    "dedupe_wait_seconds",
    "Time queued behind a running call, of the calls that queued.",
  );
  const holding = histogram("dedupe_hold_seconds", "Time in the resolver, of the calls that reached it.");
  const busy = new Counter({
    name: "dedupe_server_busy_total",
    help: "Requests refused with SERVER_BUSY.",
    registers: [registry],
  });

  function startAtZero(fields: readonly string[]): void {
    for (const field of fields) {
      for (const outcome of OUTCOMES) calls.inc({ field, outcome }, 0);
      for (const code of REJECTION_CODES) rejections.inc({ field, code }, 0);
      for (const code of REJECTION_CODES) observed.inc({ field, would: "reject", code }, 0);
      for (const would of ["replay", "wait"]) observed.inc({ field, would }, 0);
      for (const reason of LEASE_LOSSES) leasesLost.inc({ field, reason }, 0);
      for (const operation of STORE_OPERATIONS) storeErrors.inc({ field, operation }, 0);
      ledgerHits.inc({ field }, 0);
      proceeded.inc({ field }, 0);
    }
  }

  function record(event: DedupeEvent): void {
    if (event.type === "warning") return;
    const { field } = event;
    if (event.type === "proceeded") proceeded.inc({ field });
    else if (event.type === "observed")
      observed.inc({ field, would: event.would, ...(event.code && { code: event.code }) });
    else if (event.type === "leaseLost") leasesLost.inc({ field, reason: event.reason });
    else if (event.type === "storeError") storeErrors.inc({ field, operation: event.operation });
    else {
      const code = event.type === "rejected" ? event.code : undefined;
      calls.inc({ field, outcome: event.type });
      if (code) rejections.inc({ field, code });
      if ("source" in event && event.source === "ledger" && code !== "DEDUPE_UNAVAILABLE")
        ledgerHits.inc({ field });
      if (event.waitedMs > 0) waiting.observe({ field }, event.waitedMs / 1000);
      if (event.heldMs > 0) holding.observe({ field }, event.heldMs / 1000);
    }
  }
  return { registry, record, recordBusy: () => busy.inc(), startAtZero };
}
