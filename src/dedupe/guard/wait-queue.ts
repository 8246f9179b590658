import { sleep } from "../sleep.js";
import type { KeySet, Store } from "../stores/store.js";
import type { Waiter } from "./waiter.js";

/** Fallback poll: pub/sub messages can be lost, and an expired lease publishes nothing. */
const POLL_MS = 200;
/** The head start of other processes: time for a message to reach them, and for their acquire to reach the store. */
const STAND_BACK_MS = 3;

/** The calls of this process that wait for one key, oldest first. See wait-queues.ts. */
export class WaitQueue {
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
