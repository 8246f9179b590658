// Schedules the database reads of each request, so that none outlives it and large answers share the process.
//
// graphql-js builds an answer from rows without a pause, and SQLite reads without one. So the reads of a
// large request wait in a queue, which starts one slice of them in each turn of the event loop. Small requests
// do not queue, and run between the slices. The oldest request goes first: it then finishes and frees its
// memory, where requests that advanced together would fill the budget and all be refused.
//
// A weight is a number of values in an answer, like an operation's cost.

/** About 15 ms of work. A request that weighs more than this is large. */
const SLICE_WEIGHT = 5000;
/** Fifty of the largest answers. */
const MAX_QUEUED_WEIGHT = 5_000_000;
/** How long the queue waits for a slice's rows. A read that is stuck must not hold up the other requests. */
const MAX_SLICE_WAIT_MS = 50;

interface Read {
  readonly weight: number;
  /** Resolves when the read has ended, in any way. */
  start(): Promise<unknown>;
}

/** A request's place in the queue. */
interface Place {
  weight: number;
  readonly waiting: Set<Read>;
}

function settledWithin(reads: readonly Promise<unknown>[], timeoutMs: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs);
    void Promise.all(reads).then(() => resolve(clearTimeout(timer)));
  });
}

export class ReadQueue {
  readonly #places = new Set<Place>();
  readonly #nextTurn: () => Promise<void>;
  readonly #onRefusal: () => void;
  #running = false;

  constructor({ nextTurn, onRefusal }: { nextTurn: () => Promise<void>; onRefusal: () => void }) {
    this.#nextTurn = nextTurn;
    this.#onRefusal = onRefusal;
  }

  /** False if the queue is full. */
  join(place: Place): boolean {
    let queued = 0;
    for (const { weight } of this.#places) queued += weight;
    if (queued >= MAX_QUEUED_WEIGHT) {
      this.#onRefusal();
      return false;
    }
    this.#places.add(place);
    return true;
  }

  leave(place: Place): void {
    this.#places.delete(place);
  }

  /** Starts slices until no read waits. */
  async drain(): Promise<void> {
    if (this.#running) return;
    this.#running = true;
    for (;;) {
      await this.#nextTurn();
      const started = this.#startSlice();
      if (started.length === 0) break;
      await settledWithin(started, MAX_SLICE_WAIT_MS);
    }
    this.#running = false;
  }

  #startSlice(): Promise<unknown>[] {
    const started: Promise<unknown>[] = [];
    let weight = 0;
    for (const { waiting } of this.#places) {
      for (const read of waiting) {
        weight += read.weight;
        if (weight > SLICE_WEIGHT && started.length > 0) return started;
        waiting.delete(read);
        started.push(read.start());
      }
    }
    return started;
  }
}

/** The reads of one request. */
export class RequestReads {
  readonly #queue: ReadQueue;
  readonly #onQueued: () => void;
  readonly #place: Place = { weight: 0, waiting: new Set() };
  readonly #started: Promise<unknown>[] = [];
  #state: "small" | "queued" | "ended" = "small";

  constructor(queue: ReadQueue, onQueued: () => void) {
    this.#queue = queue;
    this.#onQueued = onQueued;
  }

  /** Announces more of the answer. False if that makes the request large, and the queue is full. */
  expect(weight: number): boolean {
    this.#place.weight += weight;
    if (this.#state !== "small" || this.#place.weight <= SLICE_WEIGHT) return true;
    if (!this.#queue.join(this.#place)) return false;
    this.#state = "queued";
    this.#onQueued();
    return true;
  }

  /** Runs a read at once, or in its turn. If the request ends first, it never runs, and never settles. */
  run<T>(read: () => T | Promise<T>, weight = 1): Promise<T> {
    return new Promise((resolve, reject) => {
      const start = (): Promise<unknown> => {
        const ended = (async () => read())().then(resolve, reject);
        this.#started.push(ended);
        return ended;
      };
      if (this.#state === "small") void start();
      else if (this.#state === "queued") {
        this.#place.waiting.add({ weight, start });
        void this.#queue.drain();
      }
    });
  }

  /**
   * Drops the reads that wait, and resolves when the others have ended. There may be both: graphql-js answers
   * as soon as a non-null field fails, and leaves the fields beside it running.
   */
  async end(): Promise<void> {
    this.#state = "ended";
    this.#queue.leave(this.#place);
    this.#place.waiting.clear();
    await Promise.all(this.#started.splice(0));
  }
}
