import { metrics, trace } from "@opentelemetry/api";
import type { DedupeEvent } from "./events.js";
import { Instruments } from "./otel/instruments.js";
import { recordSpan } from "./otel/spans.js";

const SCOPE = "graphql-dedupe";

/**
 * An `onEvent` that records a span for each call, and the packaged server's metrics. Neither holds an
 * argument's value or a caller.
 */
export function otelEvents(): (event: DedupeEvent) => void {
  let provider: object | undefined;
  let instruments: Instruments | undefined;

  return (event) => {
    // A meter that was made before the SDK started records nothing for good, unlike a tracer.
    if (provider !== metrics.getMeterProvider()) {
      provider = metrics.getMeterProvider();
      instruments = new Instruments(metrics.getMeter(SCOPE));
    }
    instruments?.record(event);
    recordSpan(trace.getTracer(SCOPE), event);
  };
}
