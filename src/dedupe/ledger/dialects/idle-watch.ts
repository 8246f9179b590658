// A callback that waits for another service until its transaction is ended would do so again on every retry.
// The client shows that only as a closed connection, as it does an outage. So the callback's time tells them apart.
import { IDLE_TIMEOUT_MS } from "../database.js";
import { hadEnded } from "../errors.js";
import type { Program } from "../program.js";

const TICK_MS = 1000;

export class IdleWatch {
  /** Ticks, and not a clock: a process that was paused has missed them, and its retry may well pass. */
  #ticks = 0;

  *during<T>(callback: () => Program<T>): Program<T> {
    const timer = setInterval(() => this.#ticks++, TICK_MS).unref();
    try {
      return yield* callback();
    } catch (error) {
      throw this.explain(error);
    } finally {
      clearInterval(timer);
    }
  }

  /** The error, or a plain one in its place if the callback has outlasted its transaction. */
  explain(error: unknown): unknown {
    if ((this.#ticks + 1) * TICK_MS < IDLE_TIMEOUT_MS || !hadEnded(error)) return error;
    return new Error(
      "The callback of ledger.once was idle for too long, or outlasted the ORM's time limit, so its writes were rolled back. Call other services outside the callback.",
      { cause: error },
    );
  }
}
