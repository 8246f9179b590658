// A callback that waits for another service until its transaction is ended would do so again on every retry.
// A client may show that only as a closed connection, as it does an outage. So the callback's time tells them apart.
import { IDLE_TIMEOUT_MS } from "../database.js";
import { hadExpired, wasClosed } from "../errors.js";
import type { Program } from "../program.js";

const TICK_MS = 1000;

/** One is made as its transaction opens. */
export class IdleWatch {
  readonly #openedAt = performance.now();
  /** Ticks, and not a clock: a process that was paused has missed them, and its retry may well pass. */
  #ticks = 0;
  /** By the clock. Undefined unless the callback has run. */
  #tookMs: number | undefined;

  *during<T>(callback: () => Program<T>): Program<T> {
    const startedAt = performance.now();
    const timer = setInterval(() => this.#ticks++, TICK_MS).unref();
    try {
      try {
        return yield* callback();
      } finally {
        clearInterval(timer);
        this.#tookMs = performance.now() - startedAt;
      }
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** The error, or a plain one in its place if the callback has outlasted its transaction. */
  explain(error: unknown): unknown {
    if (!this.#hasOutlasted(error)) return error;
    return new Error(
      "The callback of ledger.once was idle for too long, or outlasted the ORM's time limit, so its writes were rolled back. Call other services outside the callback.",
      { cause: error },
    );
  }

  #hasOutlasted(error: unknown): boolean {
    if (this.#tookMs === undefined) return false;
    const tickedMs = (this.#ticks + 1) * TICK_MS;
    if (tickedMs >= IDLE_TIMEOUT_MS) return hadExpired(error) || wasClosed(error);
    // The user's own time limit may be shorter than ours. The callback is to blame if it took most of the time.
    const wasPaused = this.#tookMs > tickedMs + TICK_MS;
    const tookMost = 2 * this.#tookMs > performance.now() - this.#openedAt;
    return tookMost && !wasPaused && hadExpired(error);
  }
}
