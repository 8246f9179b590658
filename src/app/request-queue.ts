// Sheds load by time. Every request waits here before it runs, and is refused if it has waited too long.
//
// Without this queue the waiting would happen where nothing can time it or end it: in the sockets, behind a
// long turn of the event loop, or in the database's pool. So only a slice of work starts in each turn, and only
// so many requests run at once. The event loop's delay would be the wrong signal: one pause of the process
// raises it, and a slow database does not.
//
// A weight is a request's estimated work, where an ordinary order is 1.
import { setTimeout as sleep } from "node:timers/promises";

const MAX_RUNNING = 256;
const SLICE_MS = 20;
/** Leaves over a second, of the two that a client should wait at most, to be accepted and to run. */
const MAX_WAIT_MS = 750;
/** Up to this weight in the server is a burst and no overload, however slow the machine is just now. */
const BURST_WEIGHT = 256;
const MAX_WAIT_IN_BURST_MS = 10_000;
/** A request that weighs more than this is large. */
const SMALL_WEIGHT = 4;
/** The part of the time in which large requests may start, while small ones want it too. */
const LARGE_SHARE = 0.1;
/** How often the queue looks again while nothing can start. */
const RETRY_MS = 5;
const SHED_EVERY_MS = 25;

export interface Applicant {
  readonly weight: number;
  /** Whether its client has closed the connection. */
  isGone(): boolean;
}

/** Gives up a running request's place. Further calls do nothing. */
export type Leave = () => void;

interface Waiter extends Applicant {
  readonly since: number;
  resolve(leave: Leave | undefined): void;
}

interface Lane {
  /** Oldest first. */
  readonly waiting: Waiter[];
  running: number;
}

interface Options {
  nextTurn(): Promise<void>;
  onRefusal(): void;
}

/** Awaited, this resumes once all promise callbacks have run: a started request has then got to its first I/O. */
const microtasksDone = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

export class RequestQueue {
  readonly #small: Lane = { waiting: [], running: 0 };
  readonly #large: Lane = { waiting: [], running: 0 };
  readonly #options: Options;
  /** Of the requests that wait or run. */
  #weight = 0;
  #nextLargeAt = 0;
  #draining = false;

  constructor(options: Options) {
    this.#options = options;
  }

  /** Resolves when the request may run, or with undefined if it must not. */
  enter({ weight, isGone }: Applicant): Promise<Leave | undefined> {
    return new Promise((resolve) => {
      const lane = weight > SMALL_WEIGHT ? this.#large : this.#small;
      // One request alone is never an overload.
      const waiter = { weight: Math.min(weight, BURST_WEIGHT), isGone, since: performance.now(), resolve };
      lane.waiting.push(waiter);
      this.#weight += waiter.weight;
      if (!this.#draining) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    // On a timer, so that it goes on while new connections take all the turns.
    const shedding = setInterval(() => {
      this.#shed(this.#large);
      this.#shed(this.#small);
    }, SHED_EVERY_MS);
    await this.#options.nextTurn();
    while (this.#small.waiting.length + this.#large.waiting.length > 0) {
      // Node sees that a connection was closed only in the turn after the one in which it read the request.
      // So a request stays for one whole turn, and one that arrives meanwhile is left for the next.
      const arrivedBy = performance.now();
      await this.#options.nextTurn();
      if (!(await this.#startSlice(arrivedBy))) await sleep(RETRY_MS);
    }
    clearInterval(shedding);
    this.#draining = false;
  }

  /** Starts one large request at most, and small ones until the slice is over. False if none could start. */
  async #startSlice(arrivedBy: number): Promise<boolean> {
    let started = await this.#startLarge(arrivedBy);
    const sliceEnd = performance.now() + SLICE_MS;
    while (performance.now() < sliceEnd && this.#startNext(this.#small, arrivedBy)) {
      started = true;
      await microtasksDone();
    }
    return started;
  }

  async #startLarge(arrivedBy: number): Promise<boolean> {
    const now = performance.now();
    const competes = this.#small.waiting.length + this.#small.running > 0;
    if ((competes && now < this.#nextLargeAt) || !this.#startNext(this.#large, arrivedBy)) return false;
    await microtasksDone();
    this.#nextLargeAt = now + Math.min((performance.now() - now) / LARGE_SHARE, MAX_WAIT_MS);
    return true;
  }

  #startNext(lane: Lane, arrivedBy: number): boolean {
    while (lane.waiting[0]?.isGone()) this.#dropOldest(lane);
    const [next] = lane.waiting;
    if (!next || next.since > arrivedBy || this.#small.running + this.#large.running >= MAX_RUNNING)
      return false;
    lane.waiting.shift();
    lane.running++;
    let left = false;
    next.resolve(() => {
      if (left) return;
      left = true;
      lane.running--;
      this.#weight -= next.weight;
    });
    return true;
  }

  /** A refusal comes after the wait, not on arrival, which also paces clients that send again at once. */
  #shed(lane: Lane): void {
    const now = performance.now();
    for (let [oldest] = lane.waiting; oldest; [oldest] = lane.waiting) {
      if (now - oldest.since < (this.#weight > BURST_WEIGHT ? MAX_WAIT_MS : MAX_WAIT_IN_BURST_MS)) return;
      if (!oldest.isGone()) this.#options.onRefusal();
      this.#dropOldest(lane);
    }
  }

  #dropOldest(lane: Lane): void {
    const { weight, resolve } = lane.waiting.shift() as Waiter;
    this.#weight -= weight;
    resolve(undefined);
  }
}
