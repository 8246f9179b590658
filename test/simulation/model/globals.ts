// The library reads time and chance only through these globals, so replacing them puts it on the virtual clock.
import type { Scheduled, Scheduler } from "./scheduler.js";
import type { World } from "./world.js";

const EPOCH_MS = Date.UTC(2030, 0, 1);

class Timer {
  readonly #scheduler: Scheduler;
  readonly #action: () => void;
  readonly #delayMs: number;
  #event: Scheduled | undefined;

  constructor(scheduler: Scheduler, callback: () => void, delayMs: number, repeats: boolean) {
    this.#scheduler = scheduler;
    this.#delayMs = Math.max(1, delayMs);
    this.#action = () => {
      this.#event = undefined;
      if (repeats) this.refresh();
      callback();
    };
  }

  refresh(): this {
    this.clear();
    this.#event = this.#scheduler.after(this.#delayMs, this.#scheduler.current, this.#action, "timer");
    return this;
  }

  unref(): this {
    return this;
  }

  /** Says whether it was still to fire. */
  clear(): boolean {
    const event = this.#event;
    if (event) event.cancelled = true;
    this.#event = undefined;
    return event !== undefined;
  }
}

/** Returns the function that puts the real globals back. */
export function replaceGlobals({ scheduler, random, faults, store }: World): () => void {
  const timers = { setTimeout, setInterval, clearTimeout, clearInterval };
  const real = { elapsed: performance.now, wall: Date.now, random: Math.random, warn: process.emitWarning };
  const start = (repeats: boolean) => (callback: () => void, delayMs: number) => {
    const timer = new Timer(scheduler, callback, delayMs, repeats);
    // The memory store's one timer only frees the memory of expired keys, and would tick for 24 hours.
    return scheduler.current === store.actor ? timer : timer.refresh();
  };
  Object.assign(globalThis, {
    setTimeout: start(false),
    setInterval: start(true),
    // The library clears a timer as it wakes a waiter, so a pause here falls between a hand-off and its use.
    clearTimeout: (timer?: Timer) => void (timer?.clear() && faults.maybePause()),
    clearInterval: (timer?: Timer) => void timer?.clear(),
  });
  performance.now = () => scheduler.now();
  Date.now = () => EPOCH_MS + Math.floor(scheduler.now());
  Math.random = () => random.next();
  // The checks read the warnings from the events.
  process.emitWarning = () => {};
  return () => {
    Object.assign(globalThis, timers);
    performance.now = real.elapsed;
    Date.now = real.wall;
    Math.random = real.random;
    process.emitWarning = real.warn;
  };
}
