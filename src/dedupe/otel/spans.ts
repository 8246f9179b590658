import { type Attributes, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import type { DedupeEvent } from "../events.js";

/** The members of an event that are recorded. Not `path`, `message` or `error`, which can quote a request. */
const ATTRIBUTE_NAMES = {
  field: "dedupe.field",
  would: "dedupe.would",
  code: "dedupe.code",
  key: "dedupe.key",
  source: "dedupe.source",
  reason: "dedupe.reason",
  operation: "dedupe.operation",
  waitedMs: "dedupe.waited_ms",
  heldMs: "dedupe.held_ms",
};

function attributesOf(event: object): Attributes {
  return Object.fromEntries(
    Object.entries(ATTRIBUTE_NAMES)
      .map(([member, name]) => [name, (event as Attributes)[member]])
      .filter(([, value]) => value !== undefined),
  );
}

/** Records the end of a call as a child of the active span, and any other event on the active span itself. */
export function recordSpan(tracer: Tracer, event: DedupeEvent): void {
  if (!("heldMs" in event)) {
    trace.getActiveSpan()?.addEvent(`dedupe.${event.type}`, attributesOf(event));
    return;
  }
  // `onEvent` hears of a call only when it ends, so the span is dated back.
  const endedAt = Date.now();
  const span = tracer.startSpan(`dedupe ${event.field}`, {
    startTime: endedAt - event.waitedMs - event.heldMs,
    attributes: { "dedupe.outcome": event.type, ...attributesOf(event) },
  });
  // A refused duplicate is the library at work, and no error.
  if (event.type === "failed" || (event.type === "rejected" && event.code === "DEDUPE_UNAVAILABLE"))
    span.setStatus({ code: SpanStatusCode.ERROR });
  span.end(endedAt);
}
