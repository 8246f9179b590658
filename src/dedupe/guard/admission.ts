import type { Call } from "../call/call.js";
import { labelAmong, storedAnswer } from "../call/verdict.js";
import type { Key } from "../identity/keys.js";
import { inProgress, unavailable } from "../rejections.js";
import { isKept } from "../stores/store.js";
import { acquire, afterOutage, type Blocked } from "./acquire.js";
import { askLedger, ledgerMayOverrule } from "./ask-ledger.js";
import type { Permit } from "./permit.js";
import type { WaitQueues, Wakes } from "./wait-queues.js";
import type { Waiter } from "./waiter.js";

/** A waiter that wakes this far past its deadline was paused, and what it waited for may have expired since. */
const MAX_OVERDUE_MS = 1000;
/** The servers of a quorum may each hold another forgotten record of one key. */
const MAX_TRIES = 4;

/** Leave to run the resolver, or the stored result to replay. */
export type Admitted = Permit | string;

const isBlocked = (answer: Permit | Blocked): answer is Blocked => "records" in answer;

/** The keys that others hold. All of them if none is known to be held, as after a split vote. */
function runningKeys({ identity: { keys } }: Call, { records }: Blocked): readonly Key[] {
  const running = keys.filter((_, index) => records[index]);
  return running.length > 0 ? running : keys;
}

/** Gets each call its keys or its answer, after a wait if need be. wait-queues.ts explains the waiting. */
export class Admission {
  readonly #queues: WaitQueues;
  #closed = false;

  constructor(queues: WaitQueues) {
    this.#queues = queues;
  }

  /** Throws the rejection of a call that may neither run nor be replayed. */
  async admit(call: Call): Promise<Admitted> {
    if (call.identity.keys.length === 0) return {};
    const waiter = call.waitMs > 0 ? this.#queues.newWaiter(call) : undefined;
    const answer = await this.#ask(call, waiter);
    if (!isBlocked(answer)) return answer;
    const stored = storedAnswer(call, answer.records, "store");
    if (stored !== undefined) return stored;
    if (!waiter) throw inProgress(call.rule, "store", labelAmong(runningKeys(call, answer)));
    return this.#wait(waiter, answer);
  }

  /** Refuses the calls that are still waiting. */
  close(): void {
    this.#closed = true;
    this.#queues.wakeAll();
  }

  async #wait(waiter: Waiter, firstAnswer: Blocked): Promise<Admitted> {
    const { call } = waiter;
    const startedAt = performance.now();
    const leftMs = (): number => startedAt + call.waitMs - performance.now();
    let blocked = firstAnswer;
    let wakes: Wakes = "next";
    const signal = call.requestSignal;
    const onAbort = (): void => waiter.wake();
    signal?.addEventListener("abort", onAbort);
    try {
      while (leftMs() > 0 && !this.#closed && this.#enqueue(waiter, blocked)) {
        signal?.throwIfAborted();
        // 1. Sleep. Skip that if the earlier waiters left during our read: nobody would wake us.
        if (!blocked.onlyRead || this.#isBehindOthers(waiter)) await this.#queues.sleep(waiter, leftMs());
        call.begin();

        // 2. Take the grant that was passed on, or else ask the store again.
        const grant = waiter.takeInherited();
        if (!grant) signal?.throwIfAborted();
        if (!grant && (this.#closed || leftMs() < -MAX_OVERDUE_MS)) break;
        const answer = grant ? { hold: grant.hold, grant } : await this.#ask(call, waiter);
        if (!isBlocked(answer)) {
          if (answer.grant) wakes = "nobody";
          return { ...answer, streakEndsAt: waiter.streakEndsAt };
        }

        // 3. Judge the records in the way. A kept one answers everyone in the queue.
        blocked = answer;
        if (blocked.records.some(isKept)) wakes = "all";
        const stored = storedAnswer(call, blocked.records, "store");
        if (stored !== undefined) return stored;
      }
      if (this.#closed) throw unavailable("store");
      const inTheWay = blocked.records.some(Boolean)
        ? runningKeys(call, blocked)
        : this.#awaitedByOthers(waiter);
      throw inProgress(call.rule, "store", labelAmong(inTheWay));
    } finally {
      signal?.removeEventListener("abort", onAbort);
      call.recordWait(performance.now() - startedAt);
      this.#queues.leave(waiter, wakes);
    }
  }

  /** The call's keys that earlier calls of this process wait for. */
  #awaitedByOthers(waiter: Waiter): readonly Key[] {
    return waiter.call.identity.keys.filter(({ digest }) => this.#queues.isBehind(waiter, digest));
  }

  #isBehindOthers(waiter: Waiter): boolean {
    return this.#awaitedByOthers(waiter).length > 0;
  }

  /** False if the queue is full. */
  #enqueue(waiter: Waiter, blocked: Blocked): boolean {
    const keys = this.#isBehindOthers(waiter)
      ? this.#awaitedByOthers(waiter)
      : runningKeys(waiter.call, blocked);
    const digests = keys.map(({ digest }) => digest);
    return this.#queues.join(waiter, digests);
  }

  #ask(call: Call, waiter: Waiter | undefined): Promise<Permit | Blocked> {
    return call.settings.ledger ? this.#askStoreAndLedger(call, waiter) : this.#askStore(call, waiter);
  }

  #askStore(call: Call, waiter: Waiter | undefined): Promise<Permit | Blocked> {
    return waiter && this.#isBehindOthers(waiter) ? this.#readFirst(waiter) : acquire(call);
  }

  async #askStoreAndLedger(call: Call, waiter: Waiter | undefined): Promise<Permit | Blocked> {
    for (let tries = 1; ; tries++) {
      const answer = await this.#askStore(call, waiter);
      if (!isBlocked(answer) || !ledgerMayOverrule(call, answer.records) || tries === MAX_TRIES)
        return answer;
      try {
        const ruling = await askLedger(call, answer.records);
        if (ruling === "stands") return answer;
        if (ruling === "replays") return {};
      } catch (error) {
        return afterOutage(call, error);
      }
    }
  }

  /** A call that can wait must not overtake those that already do, so it only reads its keys. */
  async #readFirst(waiter: Waiter): Promise<Permit | Blocked> {
    const { call } = waiter;
    try {
      const records = await call.settings.store.read(call.identity.keySet);
      if (records.some(isKept) || this.#isBehindOthers(waiter)) return { records, onlyRead: true };
    } catch (error) {
      return afterOutage(call, error);
    }
    return acquire(call);
  }
}
