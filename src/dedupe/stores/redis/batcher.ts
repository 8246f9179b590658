import { ignore } from "../../promises.js";
import { Breaker } from "../breaker.js";
import { withDeadline } from "../deadline.js";
import type { Link } from "./link.js";
import { expanded, type Operation, plainOperation, type Reply, refusalIn } from "./operations.js";

interface Pending {
  readonly operation: Operation;
  decode(reply: Reply): unknown;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

interface Batch {
  readonly slot: number;
  readonly pending: Pending[];
  readonly keys: string[];
  readonly args: string[];
  chars: number;
}

// Small batches keep each script call short, and let Redis work on one while Node fills the next.
const MAX_OPERATIONS = 32;
const MAX_KEYS = 512;
const MAX_CHARS = 256 * 1024;

/**
 * Collects the operations of one event-loop turn into one script call for each slot, and answers each
 * within the deadline.
 *
 * A client cannot cancel a command, so an acquire that we have reported as failed may still run, and
 * would hold its keys for a whole lease. Each failed operation is therefore undone: at once, and again
 * if its reply arrives after all, since a retry may have put it behind the first undo.
 */
export class Batcher {
  readonly #link: Link;
  readonly #timeoutMs: number;
  readonly #filling = new Map<number, Batch>();
  readonly #breakers = new Map<string, Breaker>();
  #flushScheduled = false;

  constructor(link: Link, timeoutMs: number) {
    this.#link = link;
    this.#timeoutMs = timeoutMs;
  }

  run<T>(operation: Operation, decode: (reply: Reply) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const slot = this.#slotOf(operation);
      const { outage } = this.#breakerOf(slot);
      if (outage) reject(outage);
      else this.#add(slot, { operation, decode, resolve, reject });
    });
  }

  /** Sends an undo and ignores its answer. It goes even to a silent server, to queue behind what it undoes. */
  post(operation: Operation): void {
    this.#add(this.#slotOf(operation), { operation, decode: ignore, resolve: ignore, reject: ignore });
  }

  /** False if the client is closed, or the key's server is known to be silent. */
  reaches(key: string): boolean {
    return !this.#link.ended() && !this.#breakerOf(this.#link.slotOf(key)).outage;
  }

  /** Forgets every outage, which ends all probing. */
  reset(): void {
    for (const breaker of this.#breakers.values()) breaker.answered();
  }

  #slotOf({ keys }: Operation): number {
    return this.#link.slotOf(keys[0] ?? "");
  }

  #breakerOf(slot: number): Breaker {
    const server = this.#link.serverOf(slot);
    let breaker = this.#breakers.get(server);
    if (!breaker) {
      breaker = new Breaker();
      this.#breakers.set(server, breaker);
    }
    return breaker;
  }

  #add(slot: number, pending: Pending): void {
    let batch = this.#filling.get(slot);
    if (!batch) {
      batch = { slot, pending: [], keys: [], args: [], chars: 0 };
      this.#filling.set(slot, batch);
    }
    batch.pending.push(pending);
    batch.keys.push(...pending.operation.keys);
    for (const arg of pending.operation.args) {
      batch.args.push(arg);
      batch.chars += arg.length;
    }
    if (batch.pending.length >= MAX_OPERATIONS || batch.keys.length >= MAX_KEYS || batch.chars >= MAX_CHARS) {
      this.#send(batch);
    } else if (!this.#flushScheduled) {
      this.#flushScheduled = true;
      setImmediate(() => {
        this.#flushScheduled = false;
        for (const filled of this.#filling.values()) this.#send(filled);
      });
    }
  }

  #send({ slot, pending, keys, args }: Batch): void {
    this.#filling.delete(slot);
    const breaker = this.#breakerOf(slot);
    const sentAt = performance.now();
    const undoAll = (): void => {
      for (const { operation } of pending) if (operation.undo) this.post(operation.undo());
    };
    this.#exchange(breaker, keys, args, undoAll).then(
      (replies) => {
        for (const [index, reply] of expanded(replies, pending.length).entries())
          this.#deliver(pending[index] as Pending, reply);
      },
      (error: Error) => {
        undoAll();
        for (const { reject } of pending) reject(error);
        breaker.unanswered(sentAt, error, () => this.#probe(breaker, keys[0] ?? ""));
      },
    );
  }

  #deliver({ operation, decode, resolve, reject }: Pending, reply: Reply): void {
    const refusal = refusalIn(reply);
    if (refusal === undefined) {
      resolve(decode(reply));
      return;
    }
    // Lua has no rollback, so a refused operation may have done part of its work.
    if (operation.undo) this.post(operation.undo());
    const error = new Error(refusal);
    reject(error);
    this.#link.suspect(error);
  }

  async #probe(breaker: Breaker, key: string): Promise<void> {
    // Stop probing a closed client: it will not come back, and it fails calls at once by itself.
    if (this.#link.ended()) return this.reset();
    this.#link.suspect();
    const { keys, args } = plainOperation("read", [key]);
    await this.#exchange(breaker, keys, args, ignore);
  }

  /** One script call under the deadline. `onLateReply` is called if Redis answers after it. */
  #exchange(
    breaker: Breaker,
    keys: readonly string[],
    args: readonly string[],
    onLateReply: () => void,
  ): Promise<Reply[]> {
    let late = false;
    const replying = this.#link.run(keys, args).then(
      (replies) => {
        breaker.answered();
        if (late) onLateReply();
        return replies;
      },
      (error: Error) => {
        if (this.#link.isReplyError(error)) breaker.answered();
        // Copy only the message: the client's error may carry the command, and so a stored result, into a log.
        throw new Error(error.message);
      },
    );
    return withDeadline(replying, { server: "Redis", timeoutMs: this.#timeoutMs }).catch((error: Error) => {
      late = true;
      throw error;
    });
  }
}
