import { TABLE_TIMEOUT_MS } from "../database.js";

export const TOO_SLOW = { kind: "tooSlow" } as const;

/** Times the part of some work that waits for the ledger's tables. */
export interface Stopwatch {
  start(): void;
  /** False if the answer came too late, and nobody waits for the work any more. */
  stop(): boolean;
}

/**
 * Keeps observed calls from waiting for the ledger's tables. A statement that has been sent cannot be taken back,
 * and holds one of the user's connections. So while the tables are slow, only one call at a time tries them.
 */
export class TableWatch {
  #isSlow = false;
  #unanswered = 0;

  limit<T>(work: (stopwatch: Stopwatch) => Promise<T>): Promise<T | typeof TOO_SLOW> {
    if (this.#isSlow && this.#unanswered > 0) return Promise.resolve(TOO_SLOW);
    return new Promise((resolve, reject) => {
      let phase: "waiting" | "late" | "answered" = "waiting";
      let timer: NodeJS.Timeout | undefined;
      const check = (deadline: number): void => {
        const leftMs = deadline - performance.now();
        // One more turn of the event loop, in which an answer that came during a stall of ours is read.
        timer = leftMs > 0 ? setTimeout(() => check(deadline), leftMs) : setTimeout(giveUp, 1);
      };
      const giveUp = (): void => {
        phase = "late";
        this.#isSlow = true;
        resolve(TOO_SLOW);
      };
      const start = (): void => {
        if (!timer) check(performance.now() + TABLE_TIMEOUT_MS);
      };
      const stop = (): boolean => {
        clearTimeout(timer);
        if (phase === "waiting") {
          phase = "answered";
          this.#isSlow = false;
          this.#unanswered--;
        }
        return phase === "answered";
      };
      this.#unanswered++;
      work({ start, stop })
        .finally(() => {
          if (!stop()) this.#unanswered--;
        })
        .then(resolve, reject);
    });
  }

  /** For tables that have said themselves that they are locked. */
  noteSlow(): void {
    this.#isSlow = true;
  }
}
