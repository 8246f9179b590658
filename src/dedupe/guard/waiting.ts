import { setTimeout as sleep } from "node:timers/promises";
import type { KeySet, Store } from "../stores/store.js";
import type { Call } from "./call.js";
import type { Grant } from "./lease.js";

const MAX_PER_KEY = 1000;
const MAX_WAITERS = 10_000;
/** Behind the notices, which can be lost and which an expiring lease does not send. */
const POLL_MS = 200;
/** How long a key may pass from hand to hand within this process before others get their chance. */
const MAX_STREAK_MS = 50;
/** Their head start: time for a notice to reach them, and for their acquire to reach the store. */
const REST_MS = 3;

/** One call that is prepared to wait. */
export class Waiter {
  /** Those of the keys that have been in its way. */
  readonly lines: Line[] = [];
  /** Set while asleep. */
  wake: (() => void) | undefined;
  /** Set as it is woken, if the key is now its own. */
  inherited: Grant | undefined;
  /** Its last attempt asked for no key, because an earlier call was waiting. */
  onlyLooked = false;

  /** The ticket is its place in the order of arrival, and so in every line. */
  constructor(
    readonly ticket: number,
    readonly call: Call,
  ) {}
}

/** The calls that wait for one key. Only the first asks the store. */
class Line {
  readonly waiters: Waiter[] = [];
  /** The key may have changed while the first was awake, after the store answered it. */
  stirred = false;
  #resting = false;
  readonly close: () => void;

  constructor(
    readonly digest: string,
    keys: KeySet,
    store: Store,
  ) {
    const stir = (): void => this.stir();
    const poll = setInterval(stir, POLL_MS).unref();
    const unwatch = store.watch(keys, digest, stir);
    this.close = () => {
      clearInterval(poll);
      unwatch();
    };
  }

  stir(): void {
    if (this.#resting) return;
    const wake = this.waiters[0]?.wake;
    this.stirred = !wake;
    wake?.();
  }

  /** Whether the key may stay in this process. The streak goes with the key, since a line ends whenever it empties. */
  continuesStreakOf(holder: Call, now: number): boolean {
    const endsAt = holder.streakEndsAt ?? now + MAX_STREAK_MS;
    const [next] = this.waiters;
    if (next) next.call.streakEndsAt = now < endsAt ? endsAt : undefined;
    return now < endsAt;
  }

  /** Sits out the race for the key, which the process that frees it would always win. */
  async restAfter(settled: Promise<unknown>): Promise<void> {
    this.#resting = true;
    await settled;
    await sleep(REST_MS, undefined, { ref: false });
    this.#resting = false;
    this.stir();
  }
}

/**
 * The calls of this process that queue behind running ones. A waiter keeps its place in each line
 * that it joins, or calls with one key would for ever take turns ahead of a call with two. It holds
 * no key, and the oldest waiter is first in all of its lines, so crossed keys cannot deadlock.
 */
export class Waiting {
  readonly #store: Store;
  readonly #lines = new Map<string, Line>();
  #count = 0;
  #tickets = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  newWaiter(call: Call): Waiter {
    return new Waiter(this.#tickets++, call);
  }

  /** Whether a call that came earlier waits for the key. */
  isBehind({ ticket }: Waiter, digest: string): boolean {
    return (this.#lines.get(digest)?.waiters[0]?.ticket ?? ticket) < ticket;
  }

  /** Sees to it that the waiter stands in the line of one of these keys. False if there is no room. */
  join(waiter: Waiter, digests: readonly string[]): boolean {
    if (waiter.lines.some(({ digest }) => digests.includes(digest))) return true;
    const [digest = ""] = digests;
    const isNew = waiter.lines.length === 0;
    let line = this.#lines.get(digest);
    if ((isNew && this.#count >= MAX_WAITERS) || (line?.waiters.length ?? 0) >= MAX_PER_KEY) return false;
    line ??= new Line(digest, waiter.call.keySet, this.#store);
    this.#lines.set(digest, line);
    const place = line.waiters.findLastIndex(({ ticket }) => ticket < waiter.ticket) + 1;
    line.waiters.splice(place, 0, waiter);
    waiter.lines.push(line);
    // The waiter that was first until now may have had a notice that this one has missed.
    if (place === 0 && line.waiters.length > 1) line.stirred = true;
    if (isNew) this.#count++;
    return true;
  }

  /** Resolves when it is worth the waiter's while to ask again, or after `timeoutMs`. */
  sleep(waiter: Waiter, timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        waiter.wake = undefined;
        clearTimeout(timer);
        resolve();
      };
      const timer = setTimeout(wake, Math.ceil(timeoutMs));
      waiter.wake = wake;
      for (const line of waiter.lines) if (line.stirred) line.stir();
    });
  }

  /** Wakes nobody if the waiter got the key, all if it found an answer that is theirs too, and else the next. */
  leave(waiter: Waiter, wakes: "nobody" | "next" | "all"): void {
    if (waiter.lines.length > 0) this.#count--;
    for (const line of waiter.lines) {
      const place = line.waiters.indexOf(waiter);
      line.waiters.splice(place, 1);
      if (line.waiters.length === 0) {
        line.close();
        this.#lines.delete(line.digest);
      } else if (wakes === "all") {
        for (const other of line.waiters) other.wake?.();
      } else if (wakes === "next" && place === 0) {
        line.stir();
      }
    }
  }

  /**
   * Gives a key that is about to be freed to the next waiter, without a trip to the store, which sees
   * one longer call. So the grant must be fresh, and its record the one that the waiter would write.
   */
  passOn(holder: Call): boolean {
    const { grant, keySet, fingerprint } = holder;
    const line = this.#lines.get(keySet.digests[0] ?? "");
    const next = line?.waiters[0];
    if (!grant || !line || !next?.wake) return false;
    const now = performance.now();
    const fresh = now - grant.askedAt < Math.min(MAX_STREAK_MS, grant.hold.leaseMs / 10);
    const fits =
      holder.keys.length === 1 && next.call.keys.length === 1 && next.call.fingerprint === fingerprint;
    if (!fresh || !fits || !line.continuesStreakOf(holder, now)) return false;
    next.inherited = grant;
    next.wake();
    return true;
  }

  /**
   * Tells the lines that a holder in this process is ending. A waiter woken at once sends its
   * acquire right behind the release, so the key is never free and no notice is needed. After a
   * streak of that, the other processes get their turn.
   */
  handOver(holder: Call, settled: Promise<unknown>): void {
    if (this.#lines.size === 0) return;
    const now = performance.now();
    for (const digest of holder.keySet.digests) {
      const line = this.#lines.get(digest);
      if (!line) continue;
      if (line.continuesStreakOf(holder, now)) line.stir();
      else void line.restAfter(settled);
    }
  }

  wakeAll(): void {
    for (const { waiters } of this.#lines.values()) for (const waiter of waiters) waiter.wake?.();
  }
}
