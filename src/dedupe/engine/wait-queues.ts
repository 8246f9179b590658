// How waiting works.
//
// A call whose key is held by a running call joins this process's queue for that key. Only the head of
// a queue asks the store again, when a pub/sub message or a fallback poll wakes it. So a thousand waiters
// cost the store no more than one.
//
// Waiters are ordered by arrival, and a waiter stays in every queue that it has joined until it leaves
// for good. Otherwise calls with one key would for ever take turns ahead of a call that needs two. A
// waiter holds no key while it waits, and the oldest is at the head of all its queues, so calls with
// crossed keys cannot deadlock.
//
// When the holder is in this process too, it hands the key on in one of two ways:
//
// 1. `passLease`: the head takes over the holder's lease, with no trip to the store, which sees one
//    longer call. That needs a young lease, and a head that would have written the very same record.
// 2. `wakeBehindRelease`: the head is woken as the release is sent, so its acquire travels right behind
//    it and needs no pub/sub message.
//
// Either way this process would always win the key. So an unbroken run of hand-offs, a "streak", ends
// after 50 ms, and the queue then stands back for a moment while other processes race for the key.

import { sleep } from "../promises.js";
import type { KeySet, Store } from "../stores/store.js";
import type { Call } from "./call.js";
import { Lock } from "./lock.js";

const MAX_PER_KEY = 1000;
const MAX_WAITERS = 10_000;
const MAX_STREAK_MS = 50;
/** Fallback poll: pub/sub messages can be lost, and an expired lease publishes nothing. */
const POLL_MS = 200;
/** The head start of other processes: time for a message to reach them, and for their acquire to reach the store. */
const STAND_BACK_MS = 3;

function ifValid(lock: Lock | undefined): Lock | undefined {
  return lock?.isValid ? lock : undefined;
}

/** A call that is prepared to wait for its keys. */
export class Waiter {
  /** Set while it is part of a streak. */
  streakEndsAt: number | undefined;
  #wake: (() => void) | undefined;
  #inherited: Lock | undefined;

  /** `ticket` is its place in the order of arrival, and so in every queue. */
  constructor(
    readonly ticket: number,
    readonly call: Call,
  ) {}

  get isAsleep(): boolean {
    return this.#wake !== undefined;
  }

  /** Resolves when it is woken, or after `timeoutMs`. */
  sleep(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.wake(), Math.ceil(timeoutMs));
      this.#wake = () => resolve(clearTimeout(timer));
    });
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** Wakes it with the lease of a call that has just ended. */
  inherit({ hold, askedAt }: Lock): void {
    this.#inherited = new Lock(this.call, hold, askedAt);
    this.wake();
  }

  /** The lock that it was woken with, unless the process has since been paused past that lease. */
  takeInherited(): Lock | undefined {
    const lock = this.#inherited;
    this.#inherited = undefined;
    return ifValid(lock);
  }
}

/** The calls of this process that wait for one key, oldest first. */
class WaitQueue {
  readonly #waiters: Waiter[] = [];
  readonly #poll: NodeJS.Timeout;
  readonly #unwatch: () => void;
  /** The key may have changed while the head was awake, so the head must not go back to sleep. */
  #wakeUpPending = false;
  #standingBack = false;

  constructor(
    readonly digest: string,
    keys: KeySet,
    store: Store,
  ) {
    this.#poll = setInterval(() => this.wakeHead(), POLL_MS).unref();
    this.#unwatch = store.watch(keys, digest, () => this.wakeHead());
  }

  get head(): Waiter | undefined {
    return this.#waiters[0];
  }

  get length(): number {
    return this.#waiters.length;
  }

  add(waiter: Waiter): void {
    const place = this.#waiters.findLastIndex(({ ticket }) => ticket < waiter.ticket) + 1;
    this.#waiters.splice(place, 0, waiter);
    // The previous head may have used up a wake-up that the new head has missed.
    if (place === 0 && this.length > 1) this.#wakeUpPending = true;
  }

  /** Stops watching the key if that was the last waiter. */
  remove(waiter: Waiter): void {
    this.#waiters.splice(this.#waiters.indexOf(waiter), 1);
    if (this.length > 0) return;
    clearInterval(this.#poll);
    this.#unwatch();
  }

  wakeHead(): void {
    if (this.#standingBack) return;
    this.#wakeUpPending = !this.head?.isAsleep;
    this.head?.wake();
  }

  deliverPendingWakeUp(): void {
    if (this.#wakeUpPending) this.wakeHead();
  }

  wakeAll(): void {
    for (const waiter of this.#waiters) waiter.wake();
  }

  /** Wakes nobody until just after the release, so that another process can win the key. */
  async standBack(released: Promise<unknown>): Promise<void> {
    this.#standingBack = true;
    await released;
    await sleep(STAND_BACK_MS, { ref: false });
    this.#standingBack = false;
    this.wakeHead();
  }
}

/** Whom a leaving waiter wakes: nobody if it got the key, all if its answer is theirs too, and else the next. */
export type Wakes = "nobody" | "next" | "all";

/** Extends the holder's streak to the head, and says whether the streak has time left. */
function continueStreak({ streakEndsAt }: Lock, head: Waiter | undefined, now: number): boolean {
  const endsAt = streakEndsAt ?? now + MAX_STREAK_MS;
  if (head) head.streakEndsAt = now < endsAt ? endsAt : undefined;
  return now < endsAt;
}

/** All queues of this process. */
export class WaitQueues {
  readonly #store: Store;
  readonly #byDigest = new Map<string, WaitQueue>();
  readonly #joined = new Map<Waiter, WaitQueue[]>();
  #tickets = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  newWaiter(call: Call): Waiter {
    return new Waiter(this.#tickets++, call);
  }

  /** Whether a call that came earlier waits for the key. */
  isBehind({ ticket }: Waiter, digest: string): boolean {
    return this.#byDigest.size > 0 && (this.#byDigest.get(digest)?.head?.ticket ?? ticket) < ticket;
  }

  /** Puts the waiter in the queue of one of these keys, unless it is in one already. False if there is no room. */
  join(waiter: Waiter, digests: readonly string[]): boolean {
    const joined = this.#joined.get(waiter) ?? [];
    if (joined.some(({ digest }) => digests.includes(digest))) return true;
    if (joined.length === 0 && this.#joined.size >= MAX_WAITERS) return false;
    const [digest = ""] = digests;
    const queue =
      this.#byDigest.get(digest) ?? new WaitQueue(digest, waiter.call.identity.keySet, this.#store);
    if (queue.length >= MAX_PER_KEY) return false;
    queue.add(waiter);
    this.#byDigest.set(digest, queue);
    this.#joined.set(waiter, [...joined, queue]);
    return true;
  }

  /** Resolves when the waiter has a reason to ask again, or after `timeoutMs`. */
  sleep(waiter: Waiter, timeoutMs: number): Promise<void> {
    const woken = waiter.sleep(timeoutMs);
    for (const queue of this.#joined.get(waiter) ?? []) queue.deliverPendingWakeUp();
    return woken;
  }

  leave(waiter: Waiter, wakes: Wakes): void {
    for (const queue of this.#joined.get(waiter) ?? []) {
      const wasHead = queue.head === waiter;
      queue.remove(waiter);
      if (queue.length === 0) this.#byDigest.delete(queue.digest);
      else if (wakes === "all") queue.wakeAll();
      else if (wakes === "next" && wasHead) queue.wakeHead();
    }
    this.#joined.delete(waiter);
  }

  /** The first hand-off, for a holder that would free its key. Says whether the head has taken the key over. */
  passLease({ identity }: Call, lock: Lock): boolean {
    if (this.#byDigest.size === 0) return false;
    const { hold, askedAt } = lock;
    const head = this.#byDigest.get(identity.keySet.digests[0] ?? "")?.head;
    if (!hold || askedAt === undefined || !head?.isAsleep) return false;
    const now = performance.now();
    const next = head.call.identity;
    const young = now - askedAt < Math.min(MAX_STREAK_MS, hold.leaseMs / 10);
    const sameRecord =
      hold.keys.digests.length === 1 &&
      (next.withClick ?? next.keySet).digests.length === 1 &&
      next.fingerprint === identity.fingerprint;
    if (!young || !sameRecord || !continueStreak(lock, head, now)) return false;
    head.inherit(lock);
    return true;
  }

  /** The second hand-off, for a holder whose release or keep has just been sent. */
  wakeBehindRelease({ identity }: Call, lock: Lock, released: Promise<unknown>): void {
    if (this.#byDigest.size === 0) return;
    const now = performance.now();
    for (const digest of identity.keySet.digests) {
      const queue = this.#byDigest.get(digest);
      if (!queue) continue;
      if (continueStreak(lock, queue.head, now)) queue.wakeHead();
      else void queue.standBack(released);
    }
  }

  wakeAll(): void {
    for (const waiter of this.#joined.keys()) waiter.wake();
  }
}
