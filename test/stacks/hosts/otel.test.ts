// otelEvents with the real SDK, whose exporters keep everything in memory.
import { setImmediate as nextTurn } from "node:timers/promises";
import { context, metrics, SpanStatusCode, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { buildSchema, graphql } from "graphql";
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createMetrics } from "../../../src/app/metrics.js";
import { claimOf, createDedupe, memoryStore } from "../../../src/dedupe/index.js";
import { otelEvents } from "../../../src/dedupe/otel.js";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());
afterAll(() => {
  for (const api of [trace, metrics, context]) api.disable();
});

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** Each call runs in a request span of its own, and gives that span. */
function serve(directive: string, resolve, options = {}) {
  const dedupe = createDedupe({
    authorize: false,
    store: memoryStore(),
    caller: () => "private-caller",
    onEvent: otelEvents(),
    ...options,
  });
  onTestFinished(() => dedupe.close());
  const sdl = `type Query { ok: Boolean } type Mutation { invite(email: String!): String ${directive} }`;
  const schema = dedupe.apply(buildSchema(dedupe.typeDefs + sdl));
  const source = 'mutation { privateAlias: invite(email: "private@example.com") }';
  return () =>
    trace.getTracer("test").startActiveSpan("request", async (span) => {
      await graphql({ schema, source, rootValue: { invite: resolve } });
      span.end();
      return span;
    });
}

const ours = () => exporter.getFinishedSpans().filter(({ name }) => name === "dedupe Mutation.invite");
const recorded = () =>
  JSON.stringify(
    exporter
      .getFinishedSpans()
      .map(({ name, attributes, events, status }) => [name, attributes, events, status]),
  );

test("each call has one span, under its own request's, with no argument, alias or caller in it", async () => {
  const call = serve('@dedupe(keys: ["email"], onDuplicate: REPLAY)', () => nextTurn("private result"));
  const requests = await Promise.all([call(), call(), call()]);
  const spans = requests.map((request) =>
    ours().filter(({ parentSpanContext }) => parentSpanContext?.spanId === request.spanContext().spanId),
  );
  expect(spans.map((own) => own.map(({ attributes }) => attributes["dedupe.outcome"]))).toEqual([
    ["succeeded"],
    ["replayed"],
    ["replayed"],
  ]);
  const [[{ duration, attributes }]] = spans;
  expect(duration[0] * 1000 + duration[1] / 1e6).toBeCloseTo(attributes["dedupe.held_ms"], 1);
  expect(recorded()).not.toMatch(/private/);
});

test("a failure marks its span as an error without quoting it, and a duplicate is no error", async () => {
  const resolve = vi.fn(async () => "done").mockRejectedValueOnce(new Error("private@example.com is wrong"));
  const call = serve('@dedupe(keys: ["email"])', resolve);
  for (const _ of [1, 2, 3]) await call();
  expect(ours().map(({ status }) => status.code)).toEqual([
    SpanStatusCode.ERROR,
    SpanStatusCode.UNSET,
    SpanStatusCode.UNSET,
  ]);
  expect(ours()[2].attributes).toMatchObject({
    "dedupe.code": "DUPLICATE",
    "dedupe.key": ["email"],
    "dedupe.source": "store",
  });
  expect(recorded()).not.toMatch(/private/);
});

test("a lost lease is an event on the request's span", async () => {
  const untilAborted = (_args, _context, info) =>
    new Promise((resolve) => claimOf(info).signal.addEventListener("abort", () => resolve("late")));
  const request = await serve("@dedupe", untilAborted, { maxRunMs: 20, leaseMs: 30 })();
  expect(request.events).toMatchObject([
    { name: "dedupe.leaseLost", attributes: { "dedupe.field": "Mutation.invite" } },
  ]);
});

test("an observed duplicate is an event on its request's span, and its own span succeeds", async () => {
  const call = serve('@dedupe(keys: ["email"])', () => "done", { mode: "observe" });
  expect((await call()).events).toEqual([]);
  const attributes = { "dedupe.would": "reject", "dedupe.code": "DUPLICATE", "dedupe.key": ["email"] };
  expect((await call()).events).toMatchObject([{ name: "dedupe.observed", attributes }]);
  expect(ours().map(({ attributes }) => attributes["dedupe.outcome"])).toEqual(["succeeded", "succeeded"]);
  expect(recorded()).not.toMatch(/private/);
});

test("warnings still reach the process", () => {
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  serve('@dedupe(keys: ["email"], permanent: true)', () => "done");
  expect(emitWarning.mock.calls).toEqual([
    [expect.stringContaining("Mutation.invite"), { type: "DedupeWarning", code: "PERMANENT_IN_MEMORY" }],
  ]);
});

test("the metrics equal the packaged server's, also if the SDK starts late", async () => {
  const site = { field: "Mutation.invite", context: {}, path: ["invite"] };
  const ended = { ...site, waitedMs: 0, heldMs: 0 };
  const onEvent = otelEvents();
  onEvent({ ...ended, type: "succeeded" });
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const server = createMetrics();
  for (const event of [
    { ...ended, type: "succeeded", heldMs: 30 },
    { ...ended, type: "failed", heldMs: 3000 },
    { ...ended, type: "replayed", source: "store", waitedMs: 7 },
    { ...ended, type: "replayed", source: "ledger" },
    { ...ended, type: "rejected", code: "DUPLICATE", source: "ledger" },
    { ...ended, type: "rejected", code: "DEDUPE_UNAVAILABLE", source: "ledger" },
    { ...site, type: "proceeded", error: new Error() },
    { ...site, type: "observed", would: "reject", code: "DUPLICATE", key: ["email"] },
    { ...site, type: "observed", would: "replay" },
    { ...site, type: "leaseLost", reason: "gone" },
    { ...site, type: "storeError", operation: "renew", error: new Error() },
  ]) {
    onEvent(event);
    server.record(event);
  }

  // Named as OpenTelemetry's Prometheus exporters name them.
  const series = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics.flatMap(
    ({ descriptor, dataPoints }) => {
      const name = descriptor.name.replace(".", "_");
      return dataPoints.map(({ attributes, value }) =>
        descriptor.unit === "s"
          ? [`${name}_seconds_sum`, attributes, value.sum]
          : [`${name}_total`, attributes, value],
      );
    },
  );
  const expected = (await server.registry.getMetricsAsJSON())
    .filter(({ name }) => name.startsWith("dedupe_"))
    .flatMap(({ name, values }) =>
      values.map(({ metricName = name, labels, value }) => [metricName, labels, value]),
    )
    // A metric with no field is about the server itself, and not about calls.
    .filter(([name, labels]) => /_(total|sum)$/.test(name) && "field" in labels);
  expect(new Set(series)).toEqual(new Set(expected));
  expect(new Set(series.map(([name]) => name)).size).toBe(9);
});
