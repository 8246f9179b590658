// Reserves memory for each request to /graphql while it arrives, runs and is answered, and runs it in its turn.
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { type Readable, Transform } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest, RouteOptions } from "fastify";
import { MAX_BODY_BYTES } from "../graphql/limits.js";
import { type MemoryBudget, Reservation } from "../memory-budget.js";
import { type ReadQueue, RequestReads } from "../read-queue.js";
import type { Leave, RequestQueue } from "../request-queue.js";

// Estimates of memory, in bytes.
const PER_REQUEST = 32 * 1024;
/** A body is kept as text while it arrives. */
const PER_ARRIVING_BYTE = 4;
/** Then it is parsed, coerced, hashed, and copied into the database's statement. */
const PER_PARSED_BYTE = 16;
const PER_QUERY_CHARACTER = 100;
/** The limit on tokens bounds a parsed document, however long its text is. */
const MAX_PER_QUERY = 5_000_000;

/** A request's work grows with its parsed size. This much takes about as long as a whole ordinary order. */
const PARSED_BYTES_PER_WEIGHT = 64 * 1024;

/** An answer of this size may not fit in the socket's buffer, and then waits in memory for its reader. */
const LARGE_ANSWER = 16 * 1024;
const STALLED_READER_MS = 30_000;

/** Becomes a 503 with the code SERVER_BUSY. */
export class ServerBusy extends Error {
  readonly statusCode = 503;
}

/** What all requests share. */
export interface Capacity {
  readonly budget: MemoryBudget;
  readonly requestQueue: RequestQueue;
  readonly readQueue: ReadQueue;
}

export interface Admission {
  readonly reservation: Reservation;
  readonly reads: RequestReads;
  bodyBytes: number;
  /** Set once the request runs. */
  leave?: Leave | undefined;
}

/** A property, since a WeakMap entry for each request slows the garbage collector. */
const ADMISSION = Symbol("admission");
type Admitted = FastifyRequest & { [ADMISSION]: Admission };

const pipelined = new WeakMap<Socket, Set<() => void>>();

export const admissionOf = (request: FastifyRequest): Admission => (request as Admitted)[ADMISSION];

/** A response that is queued behind another on its connection emits nothing if that connection is lost. */
function whenClosed(response: ServerResponse, socket: Socket, callback: () => void): void {
  if (response.socket) return void response.once("close", callback);
  const queued = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket)) {
    pipelined.set(socket, queued);
    socket.once("close", () => {
      for (const close of queued) close();
    });
  }
  const close = (): void => {
    if (queued.delete(close)) callback();
  };
  queued.add(close);
  response.once("close", close);
}

/** For a body of unknown length, which is counted as it arrives. */
function metered(body: Readable, admission: Admission): Readable {
  const meter = new Transform({
    transform(chunk: Buffer, _encoding, next) {
      admission.bodyBytes += chunk.length;
      // Fastify has refused a body over the limit, and discards the rest of it.
      const fits =
        admission.bodyBytes > MAX_BODY_BYTES || admission.reservation.grow(chunk.length * PER_ARRIVING_BYTE);
      next(fits ? null : new ServerBusy(), chunk);
    },
  });
  // Not `pipeline`, which on a refusal would destroy the connection that must carry the answer.
  body.on("error", (error) => meter.destroy(error));
  return body.pipe(meter).on("error", () => body.resume());
}

/** The document's text, from the body or the URL. Empty if there is none. */
export function queryOf({ body, query: parameters }: FastifyRequest): string {
  const { query } = (body ?? parameters ?? {}) as { query?: unknown };
  return typeof query === "string" ? query : "";
}

/** Puts the reservation before Fastify's parser of JSON, so that a large body is refused without that work. */
export function reserveBeforeParsing(http: FastifyInstance): void {
  const parse = http.getDefaultJsonParser("error", "error");
  http.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, body, done) => {
    // Only a request to /graphql has one.
    const admission: Admission | undefined = admissionOf(request);
    if (admission && !admission.reservation.grow(admission.bodyBytes * PER_PARSED_BYTE))
      done(new ServerBusy());
    else void parse(request, body, done);
  });
}

export interface BackPressure {
  readonly route: Pick<RouteOptions, "preParsing" | "handler">;
  /** Resolves when no operation runs. One goes on after its client has left, so closed sockets do not show that. */
  idle(): Promise<void>;
}

/** Runs a handler within the server's capacity. */
export function withBackPressure(
  { budget, requestQueue, readQueue }: Capacity,
  handler: (request: FastifyRequest, reply: FastifyReply) => unknown,
): BackPressure {
  let operations = 0;
  let onIdle: (() => void) | undefined;

  const route: BackPressure["route"] = {
    preParsing(request, reply, body, done) {
      const declared = Number(request.headers["content-length"] ?? 0);
      // Fastify refuses a longer body without reading it.
      const bodyBytes = declared > MAX_BODY_BYTES ? 0 : declared;
      const reservation = new Reservation(budget);
      if (!reservation.grow(PER_REQUEST + bodyBytes * PER_ARRIVING_BYTE)) return done(new ServerBusy());
      // A request that goes on to wait in the queue of large reads must not keep a small one from running.
      const reads = new RequestReads(readQueue, () => admission.leave?.());
      const admission: Admission = { reservation, reads, bodyBytes, leave: undefined };
      (request as Admitted)[ADMISSION] = admission;
      whenClosed(reply.raw, request.raw.socket, () => reservation.release());
      done(null, request.headers["transfer-encoding"] ? metered(body, admission) : body);
    },
    async handler(request, reply) {
      const admission = admissionOf(request);
      const { reservation, reads, bodyBytes } = admission;
      const queryBytes = Math.min(queryOf(request).length * PER_QUERY_CHARACTER, MAX_PER_QUERY);
      if (!reservation.grow(queryBytes)) throw new ServerBusy();
      // An operation goes on, and needs its memory, after its client has left.
      reservation.hold();
      operations++;
      try {
        const { socket } = request.raw;
        const weight = Math.max(1, (bodyBytes * PER_PARSED_BYTE + queryBytes) / PARSED_BYTES_PER_WEIGHT);
        admission.leave = await requestQueue.enter({
          weight: Math.round(weight),
          isGone: () => !socket.writable,
        });
        if (!admission.leave) throw new ServerBusy();
        const answer = await handler(request, reply);
        if (typeof answer === "string" && answer.length > LARGE_ANSWER)
          reply.raw.setTimeout(STALLED_READER_MS);
        return answer;
      } finally {
        await reads.end();
        admission.leave?.();
        reservation.release();
        if (--operations === 0) onIdle?.();
      }
    },
  };
  const idle = (): Promise<void> =>
    new Promise((resolve) => {
      onIdle = resolve;
      if (operations === 0) resolve();
    });
  return { route, idle };
}
