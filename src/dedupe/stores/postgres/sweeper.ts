const MIN_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 60_000;
/** Few enough to hold up no call for long, and more than a batch of calls adds, so that the sweep keeps up. */
const BATCH_ROWS = 1000;

/** Deletes expired rows in the background: each second while the store is in use, and ever less often after that. */
export class Sweeper {
  readonly #sweep: (limit: number) => Promise<number>;
  #timer: NodeJS.Timeout | undefined;
  #pauseMs = Infinity;

  constructor(sweep: (limit: number) => Promise<number>) {
    this.#sweep = sweep;
  }

  /** Says that the store has been written to. */
  wake(): void {
    if (this.#pauseMs > MIN_PAUSE_MS) this.#sweepAfter(MIN_PAUSE_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#pauseMs = Infinity;
  }

  #sweepAfter(pauseMs: number): void {
    clearTimeout(this.#timer);
    this.#pauseMs = pauseMs;
    this.#timer = setTimeout(() => this.#run(), pauseMs).unref();
  }

  async #run(): Promise<void> {
    const timer = this.#timer;
    // An error needs no report of its own: the calls, which run the same procedure, get it too.
    const swept = await this.#sweep(BATCH_ROWS).catch(() => 0);
    // It has been stopped or woken meanwhile.
    if (this.#timer !== timer) return;
    if (swept === BATCH_ROWS) this.#sweepAfter(0);
    else if (swept > 0) this.#sweepAfter(MIN_PAUSE_MS);
    else this.#sweepAfter(Math.min(Math.max(2 * this.#pauseMs, MIN_PAUSE_MS), MAX_PAUSE_MS));
  }
}
