import type { Key } from "../identity/keys.js";
import { newOwner } from "../owner.js";
import { sleep } from "../promises.js";
import { attemptUndone, inProgress, unavailable } from "../rejections.js";
import { freeing, type Hold, isKept, type Records } from "../stores/store.js";
import { type Call, limitAgeAfterWait, waitMsOf } from "./call.js";
import type { DatabaseGuard } from "./database-guard.js";
import {
  decideByRecords,
  hasFailedClick,
  labelAmong,
  type Reject,
  type Replay,
  reject,
  type Wait,
} from "./decision.js";
import { Lock, leaseMsOf } from "./lock.js";
import { report } from "./reporting.js";
import type { Waiter, WaitQueues, Wakes } from "./wait-queues.js";

/** How often to ask again after a quorum's split vote, or a grant that came too late to use. */
const MAX_RETRIES = 6;
const RETRY_JITTER_MS = 10;
/** A waiter that wakes this far past its deadline was paused, and what it waited for may have expired since. */
const MAX_OVERDUE_MS = 1000;
/** The servers of a quorum may each hold another forgotten record of one key. */
const MAX_STALE_RECORDS = 3;

interface Run {
  readonly kind: "run";
  readonly lock: Lock;
}

export type Decision = Run | Replay | Reject | Wait;

/** The records that stand in a call's way. */
interface Blocked {
  readonly kind: "blocked";
  readonly records: Records;
  /** The call only read its keys, because an earlier call of this process waits for one of them. */
  readonly onlyRead?: boolean;
}

type Answer = Run | Reject | Blocked;

const run = (lock: Lock): Run => ({ kind: "run", lock });

function newHold({ identity: { keySet, withClick, fingerprint }, settings }: Call): Hold {
  return { keys: withClick ?? keySet, owner: newOwner(), fingerprint, leaseMs: leaseMsOf(settings) };
}

/** What `onOutage` says. A call that proceeds gets a hold, so that its success is kept if the store is back by then. */
function afterOutage(call: Call, error: unknown, hold: Hold = newHold(call)): Run | Reject {
  report(call, { type: "storeError", operation: "acquire", error });
  if (!call.rule.proceeds) return reject(unavailable("store"));
  report(call, { type: "proceeded", error });
  return run(new Lock(call, hold));
}

/** Asks the store for all of the call's keys. */
async function acquire(call: Call, willWait: boolean): Promise<Answer> {
  const { store } = call.settings;
  for (let retries = 0; ; retries++) {
    const hold = newHold(call);
    const askedAt = performance.now();
    try {
      const acquisition = await store.acquire(hold, willWait);
      if (acquisition.granted) {
        const lock = new Lock(call, hold, askedAt);
        if (lock.isValid) return run(lock);
        await store.settle(hold, freeing(hold.keys));
        if (retries === MAX_RETRIES)
          throw new Error("The store's grants arrive after their lease has run out.");
      } else if (acquisition.split && retries < MAX_RETRIES) {
        await sleep(Math.random() * RETRY_JITTER_MS * (retries + 1));
      } else {
        return { kind: "blocked", records: acquisition.records };
      }
    } catch (error) {
      return afterOutage(call, error, hold);
    }
  }
}

/** The keys that others hold. All of them if none is known to be held, as after a split vote. */
function runningKeys({ identity: { keys } }: Call, { records }: Blocked): readonly Key[] {
  const running = keys.filter((_, index) => records[index]);
  return running.length > 0 ? running : keys;
}

/** Decides what becomes of each call, after a wait if need be. wait-queues.ts explains the waiting. */
export class Admission {
  readonly #queues: WaitQueues;
  readonly #guard: DatabaseGuard | undefined;
  #closed = false;

  constructor(queues: WaitQueues, guard: DatabaseGuard | undefined) {
    this.#queues = queues;
    this.#guard = guard;
  }

  async decide(call: Call): Promise<Decision> {
    if (call.identity.keys.length === 0) return run(new Lock(call));
    const waiter = waitMsOf(call) > 0 && call.mode === "enforce" ? this.#queues.newWaiter(call) : undefined;
    let answer = await this.#askStore(call, waiter);
    if (answer.kind === "blocked" && this.#guard) answer = await this.#askGuard(call, waiter, answer);
    if (answer.kind !== "blocked") return answer;
    const decision = decideByRecords(call, answer.records, "store");
    if (decision) return decision;
    if (waiter) return this.#wait(waiter, answer);
    const key = labelAmong(runningKeys(call, answer));
    return waitMsOf(call) > 0 ? { kind: "wait", key } : reject(inProgress(call.rule, "store", key));
  }

  /** Refuses the calls that are still waiting. */
  close(): void {
    this.#closed = true;
    this.#queues.wakeAll();
  }

  /** Throws if the client goes away. */
  async #wait(waiter: Waiter, firstAnswer: Blocked): Promise<Decision> {
    const { call } = waiter;
    const startedAt = performance.now();
    const leftMs = (): number => startedAt + waitMsOf(call) - performance.now();
    let blocked = firstAnswer;
    let wakes: Wakes = "next";
    const signal = call.front.signal(call);
    const onAbort = (): void => waiter.wake();
    signal?.addEventListener("abort", onAbort);
    try {
      while (leftMs() > 0 && !this.#closed && this.#enqueue(waiter, blocked)) {
        signal?.throwIfAborted();
        // 1. Sleep. Skip that if the earlier waiters left during our read: nobody would wake us.
        if (!blocked.onlyRead || this.#isBehindOthers(waiter)) await this.#queues.sleep(waiter, leftMs());
        limitAgeAfterWait(call);

        // 2. Take the lease that was passed on, or else ask the store again.
        const inherited = waiter.takeInherited();
        if (!inherited) signal?.throwIfAborted();
        if (!inherited && (this.#closed || leftMs() < -MAX_OVERDUE_MS)) break;
        let answer = inherited ? run(inherited) : await this.#askStore(call, waiter);
        if (answer.kind === "blocked" && this.#guard) answer = await this.#askGuard(call, waiter, answer);
        if (answer.kind === "run") {
          if (answer.lock.askedAt !== undefined) wakes = "nobody";
          answer.lock.streakEndsAt = waiter.streakEndsAt;
        }
        if (answer.kind !== "blocked") return answer;

        // 3. Judge the records in the way. A kept one answers everyone in the queue.
        blocked = answer;
        if (blocked.records.some(isKept)) wakes = "all";
        const decision = decideByRecords(call, blocked.records, "store");
        if (decision) return decision;
      }
      if (this.#closed) return reject(unavailable("store"));
      const inTheWay = blocked.records.some(Boolean)
        ? runningKeys(call, blocked)
        : this.#awaitedByOthers(waiter);
      return reject(inProgress(call.rule, "store", labelAmong(inTheWay)));
    } finally {
      signal?.removeEventListener("abort", onAbort);
      call.waitedMs = performance.now() - startedAt;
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

  #askStore(call: Call, waiter: Waiter | undefined): Promise<Answer> {
    return waiter && this.#isBehindOthers(waiter)
      ? this.#readFirst(waiter)
      : acquire(call, waiter !== undefined);
  }

  /** A call that can wait must not overtake those that already do, so it only reads its keys. */
  async #readFirst(waiter: Waiter): Promise<Answer> {
    const { call } = waiter;
    try {
      const records = await call.settings.store.read(call.identity.withClick ?? call.identity.keySet);
      if (records.some(isKept) || this.#isBehindOthers(waiter))
        return { kind: "blocked", records, onlyRead: true };
    } catch (error) {
      return afterOutage(call, error);
    }
    return acquire(call, true);
  }

  /** Checks the store's answer where the database may know better. */
  async #askGuard(call: Call, waiter: Waiter | undefined, blocked: Blocked): Promise<Answer> {
    let answer: Answer = blocked;
    for (let freed = 0; answer.kind === "blocked" && freed < MAX_STALE_RECORDS; freed++) {
      // Not even the ledger's replay may take a failed call's retry into the resolver.
      if (hasFailedClick(call, answer.records)) break;
      try {
        const opinion = await this.#guard?.review(call, answer.records.slice(0, call.identity.keys.length));
        if (opinion === "undone") return reject(attemptUndone(call.rule));
        // The resolver may run without the keys, since the ledger will replay it.
        if (opinion !== "freed") return opinion === "replays" ? run(new Lock(call)) : answer;
      } catch (error) {
        return afterOutage(call, error);
      }
      answer = await this.#askStore(call, waiter);
    }
    return answer;
  }
}
