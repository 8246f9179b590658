import { ignore } from "../../promises.js";
import { Breaker } from "../breaker.js";
import { withDeadline } from "../deadline.js";
import type { Records, TimedRecord } from "../store.js";
import { Batch, type Operation, type Reply } from "./batch.js";
import { Connection, type Pool, sqlStateOf } from "./connection.js";
import { Procedure } from "./procedure.js";

interface Caller {
  answer(reply: Reply): void;
  reject(error: Error): void;
  /** Makes the operation that undoes the caller's, in case that runs although it was reported as failed. */
  readonly undo?: (() => Operation) | undefined;
}

interface Queued {
  readonly batch: Batch;
  readonly callers: Caller[];
  readonly since: number;
  sweepLimit: number;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Sends operations in batches, and answers each batch within the deadline.
 *
 * A connection runs one statement at a time, so a batch has all that was asked while the last one was under
 * way: the busier the store, the larger its batches, and the cheaper each operation.
 *
 * An acquire that we have reported as failed may still have run, and would hold its keys for a whole lease.
 * So it is undone by the next batch.
 */
export class Batcher {
  readonly #connection: Connection;
  readonly #procedure: Procedure;
  readonly #timeoutMs: number;
  readonly #staysConnected: () => boolean;
  readonly #breaker = new Breaker();
  readonly #queue: Queued[] = [];
  /** Set until the queue is empty. */
  #sending: Promise<void> | undefined;

  /** While `staysConnected` is false, the connection is closed whenever there is nothing left to send. */
  constructor(pool: Pool, options: { schema: string; timeoutMs: number; staysConnected: () => boolean }) {
    const { schema, timeoutMs, staysConnected } = options;
    // A database that is only slow keeps its connection, since a new one would add to its load.
    this.#connection = new Connection(pool, Math.min(2 * timeoutMs, MAX_TIMER_MS));
    // The server gives up on a lock before we give up on the server, so we leave no blocked session behind.
    this.#procedure = new Procedure(this.#connection, schema, Math.ceil(timeoutMs * 0.75));
    this.#timeoutMs = timeoutMs;
    this.#staysConnected = staysConnected;
  }

  /** Resolves with the records that the operation found, before it changed them. */
  run(operation: Operation, undo?: () => Operation): Promise<Records<TimedRecord>> {
    return new Promise((resolve, reject) => {
      if (this.#breaker.outage) return reject(this.#breaker.outage);
      const { batch, callers } = this.#filling();
      const foundIn = batch.add(operation);
      callers.push({ answer: (reply) => resolve(foundIn(reply)), reject, undo });
    });
  }

  /** Deletes up to `limit` expired rows, and resolves with their number. */
  sweep(limit: number): Promise<number> {
    return new Promise((resolve, reject) => {
      const queued = this.#filling();
      queued.sweepLimit = limit;
      queued.callers.push({ answer: ({ swept }) => resolve(swept), reject });
    });
  }

  /** Ends all probing, and closes the connection unless it has work left. */
  close(): void {
    this.#breaker.answered();
    if (!this.#sending) this.#connection.close();
  }

  /** The batch that takes new operations. It is sent in its turn. */
  #filling(): Queued {
    const last = this.#queue.at(-1);
    if (last && !last.batch.isFull) return last;
    const next: Queued = { batch: new Batch(), callers: [], since: performance.now(), sweepLimit: 0 };
    this.#queue.push(next);
    this.#sending ??= this.#sendAll();
    return next;
  }

  async #sendAll(): Promise<void> {
    while (this.#queue.length > 0) {
      // The rest of this turn of the event loop, and the callers that were just answered, may add to the batch.
      await new Promise((resolve) => setImmediate(resolve));
      const next = this.#queue.shift() as Queued;
      // A backlog must not grow without end. A lone batch that is late shows only that this process was paused.
      if (this.#queue.length > 0 && performance.now() - next.since > this.#timeoutMs)
        fail(next, new Error(`PostgreSQL is more than ${this.#timeoutMs} ms behind.`));
      else await this.#send(next);
    }
    this.#sending = undefined;
    if (!this.#staysConnected()) this.#connection.close();
  }

  /** Never rejects. Resolves once the connection is free again, which can be long after the deadline. */
  async #send(queued: Queued): Promise<void> {
    const sentAt = performance.now();
    const running = this.#procedure.run(queued.batch, queued.sweepLimit);
    try {
      const reply = await withDeadline(running, { server: "PostgreSQL", timeoutMs: this.#timeoutMs });
      this.#breaker.answered();
      for (const { answer } of queued.callers) answer(reply);
    } catch (thrown) {
      // Copy only the message: pg's error may quote a row, and so carry a stored result into a log.
      // Where each of a host's addresses refuses the connection, Node gives a code and no message.
      const { message, code } = thrown as NodeJS.ErrnoException;
      const error = new Error(message || code);
      fail(queued, error);
      if (sqlStateOf(thrown)) this.#breaker.answered();
      else this.#unanswered(sentAt, error);
      for (const { undo } of queued.callers) if (undo) this.#filling().batch.add(undo());
      await running.then(() => this.#breaker.answered(), ignore);
    }
  }

  /** Fails the calls that are queued, and those that come later, until a probe is answered. */
  #unanswered(sentAt: number, error: Error): void {
    for (const queued of this.#queue.splice(0)) fail(queued, error);
    if (this.#staysConnected()) this.#breaker.unanswered(sentAt, error, () => this.#probe());
  }

  async #probe(): Promise<void> {
    if (!this.#staysConnected()) return this.close();
    await this.sweep(0).catch(ignore);
    // A socket that is connecting keeps the process alive. It can exit in the pause between two such tries.
    await this.#sending;
  }
}

function fail({ callers }: Queued, error: Error): void {
  for (const { reject } of callers) reject(error);
}
