// A call's events.
import type { Incident, Observation, Outcome, Timings, Warning } from "../events.js";
import type { Call } from "./call.js";

export function report(call: Call, event: Incident | Warning | (Outcome & Timings)): void {
  call.settings.emit({
    field: call.rule.field,
    context: call.context,
    path: call.front.path(call),
    ...event,
  });
}

export function reportOutcome(call: Call, outcome: Outcome): void {
  if (call.settings.hasListener) report(call, { waitedMs: call.waitedMs, heldMs: call.heldMs, ...outcome });
}

/** The store and the ledger may both notice a duplicate, or a result that cannot be stored. It counts once. */
function reportOnce(call: Call, topic: Warning["code"] | "observed", event: Incident | Warning): void {
  call.reported ??= new Set();
  if (!call.reported.has(topic)) report(call, event);
  call.reported.add(topic);
}

/** Reports what "enforce" would have done. */
export function observe(call: Call, observation: Observation): void {
  reportOnce(call, "observed", { type: "observed", ...observation, ...(call.isGuest && { guest: true }) });
}

export function warn(call: Call, code: Warning["code"], message: string): void {
  reportOnce(call, code, { type: "warning", code, message });
}
