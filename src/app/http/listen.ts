import type { AddressInfo } from "node:net";
import cors from "@fastify/cors";
import { type FastifyError, type FastifyInstance, fastify } from "fastify";
import type { Registry } from "prom-client";
import { INTERNAL_ERROR, SERVER_BUSY } from "../errors.js";
import { MAX_BODY_BYTES } from "../graphql/limits.js";
import { type Logger, rootCause } from "../log.js";
import { MemoryBudget } from "../memory-budget.js";
import type { Metrics } from "../metrics.js";
import type { App } from "../open-app.js";
import { ReadQueue } from "../read-queue.js";
import { RequestQueue } from "../request-queue.js";
import type { Settings } from "../settings.js";
import { mountApollo, REPLAYED_HEADER } from "./apollo.js";
import { reserveBeforeParsing, ServerBusy } from "./back-pressure.js";
import { readinessOf } from "./readiness.js";
import { shortened } from "./responses.js";
import { turnsBetweenConnections } from "./turns.js";

const DEVELOPMENT_ORIGINS = [
  /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/,
  "https://studio.apollographql.com",
  "https://sandbox.embed.apollographql.com",
];

/** How long a whole request may take to arrive. Fastify's default is to wait for ever. */
const REQUEST_TIMEOUT_MS = 30_000;

/** Connections that may wait to be accepted. Past Node's default of 511, a burst is reset, not answered. */
const BACKLOG = 4096;

export interface Listener {
  /** The GraphQL endpoint. */
  readonly url: string;
  /** Stops listening, and waits for open requests. */
  close(): Promise<void>;
}

/** Formats Fastify's own errors, such as a malformed body, as GraphQL responses. */
function answerErrors(http: FastifyInstance, log: Logger): void {
  http.setErrorHandler((error: FastifyError, _request, reply) => {
    if (error instanceof ServerBusy)
      return reply
        .code(503)
        .header("retry-after", "1")
        .send({ errors: [SERVER_BUSY] });
    const status = error.statusCode ?? 500;
    if (status >= 500) log.error({ err: error }, "internal error");
    const message =
      status === 413
        ? `The request's body is over the limit of ${MAX_BODY_BYTES} bytes.`
        : shortened(error.message);
    return reply
      .code(status)
      .send({ errors: [status >= 500 ? INTERNAL_ERROR : { message, extensions: { code: "BAD_REQUEST" } }] });
  });
}

function addRoutes(http: FastifyInstance, app: App, registry: Registry): void {
  http.get("/", (_request, reply) => reply.redirect("graphql"));
  http.get("/healthz", async () => ({ status: "ok" }));
  http.get("/readyz", async (_request, reply) => {
    const readiness = await readinessOf(app);
    return reply.code(readiness.status === "unavailable" ? 503 : 200).send(readiness);
  });
  http.get("/metrics", async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
}

function cannotListen(error: unknown, { HOST, PORT }: Settings): Error {
  const { code, message } = rootCause(error);
  if (code === "EADDRINUSE")
    return new Error(`Port ${PORT} on ${HOST} is already in use. Set PORT to another one.`);
  return new Error(`Cannot listen on HOST ${HOST} and PORT ${PORT}: ${message}`);
}

export async function listen(
  app: App,
  metrics: Metrics,
  settings: Settings,
  log: Logger,
  { requestTimeoutMs = REQUEST_TIMEOUT_MS } = {},
): Promise<Listener> {
  // Fastify gets no logger: it would make a child of it, and two lines, for every request.
  const http = fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: requestTimeoutMs,
    // Node gives a request the longer of its two timeouts, and by default checks them only every 30 seconds.
    http: { headersTimeout: requestTimeoutMs, connectionsCheckingInterval: 1000 },
  });
  const origin =
    settings.CORS_ORIGINS ?? (settings.NODE_ENV === "production" ? undefined : DEVELOPMENT_ORIGINS);
  // A preflight is allowed the headers that it asks for, Idempotency-Key among them.
  if (origin)
    await http.register(cors, { origin, exposedHeaders: [REPLAYED_HEADER, "Retry-After"], maxAge: 600 });
  answerErrors(http, log);
  metrics.startAtZero(app.guardedFields);
  addRoutes(http, app, metrics.registry);
  const onRefusal = metrics.recordBusy;
  const nextTurn = turnsBetweenConnections(http.server);
  const capacity = {
    budget: new MemoryBudget({ onRefusal }),
    requestQueue: new RequestQueue({ nextTurn, onRefusal }),
    readQueue: new ReadQueue({ nextTurn, onRefusal }),
  };
  reserveBeforeParsing(http);
  const drain = await mountApollo(http, app, capacity, settings, log);
  await http
    .listen({ host: settings.HOST, port: settings.PORT, backlog: BACKLOG })
    .catch((error: unknown) => {
      throw cannotListen(error, settings);
    });
  const { address, family, port } = http.server.address() as AddressInfo;
  return {
    url: `http://${family === "IPv6" ? `[${address}]` : address}:${port}/graphql`,
    close: () => drain().then(() => http.close()),
  };
}
