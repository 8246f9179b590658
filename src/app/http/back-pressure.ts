// Reserves memory for each request to /graphql while it arrives, runs and is answered.
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { type Readable, Transform } from "node:stream";
import type { FastifyReply, FastifyRequest, RouteOptions } from "fastify";
import { MAX_BODY_BYTES } from "../graphql/limits.js";
import { type MemoryBudget, Reservation } from "../memory-budget.js";
import { type ReadQueue, RequestReads } from "../read-queue.js";

// Estimates of memory, in bytes.
const PER_REQUEST = 32 * 1024;
/** A body is kept as text while it arrives. */
const PER_ARRIVING_BYTE = 4;
/** Then it is parsed, coerced, hashed, and copied into the database's statement. */
const PER_PARSED_BYTE = 16;
const PER_QUERY_CHARACTER = 100;
/** The limit on tokens bounds a parsed document, however long its text is. */
const MAX_PER_QUERY = 5_000_000;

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
  readonly readQueue: ReadQueue;
}

export interface Admission {
  readonly reservation: Reservation;
  readonly reads: RequestReads;
  bodyBytes: number;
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

function parsedBytes(request: FastifyRequest, bodyBytes: number): number {
  return bodyBytes * PER_PARSED_BYTE + Math.min(queryOf(request).length * PER_QUERY_CHARACTER, MAX_PER_QUERY);
}

/** The route options that run a handler within the budget. */
export function withBackPressure(
  { budget, readQueue }: Capacity,
  handler: (request: FastifyRequest, reply: FastifyReply) => unknown,
): Pick<RouteOptions, "preParsing" | "handler"> {
  return {
    preParsing(request, reply, body, done) {
      const declared = Number(request.headers["content-length"] ?? 0);
      // Fastify refuses a longer body without reading it.
      const bodyBytes = declared > MAX_BODY_BYTES ? 0 : declared;
      const reservation = new Reservation(budget);
      if (!reservation.grow(PER_REQUEST + bodyBytes * PER_ARRIVING_BYTE)) return done(new ServerBusy());
      const admission = { reservation, reads: new RequestReads(readQueue), bodyBytes };
      (request as Admitted)[ADMISSION] = admission;
      whenClosed(reply.raw, request.raw.socket, () => reservation.release());
      done(null, request.headers["transfer-encoding"] ? metered(body, admission) : body);
    },
    async handler(request, reply) {
      const { reservation, reads, bodyBytes } = admissionOf(request);
      if (!reservation.grow(parsedBytes(request, bodyBytes))) throw new ServerBusy();
      // An operation goes on, and needs its memory, after its client has left.
      reservation.hold();
      try {
        const answer = await handler(request, reply);
        if (typeof answer === "string" && answer.length > LARGE_ANSWER)
          reply.raw.setTimeout(STALLED_READER_MS);
        return answer;
      } finally {
        await reads.end();
        reservation.release();
      }
    },
  };
}
