import { setTimeout as sleep } from "node:timers/promises";

const PROBE_PAUSE_MS = 100;

/** Remembers that one server has gone silent, so that calls need not each wait for their deadline. */
export class Breaker {
  #answeredAt = -Infinity;
  #silent = false;
  #probing = false;

  get silent(): boolean {
    return this.#silent;
  }

  /** Any answer counts, also a late one or an error reply. */
  answered(): void {
    this.#answeredAt = performance.now();
    this.#silent = false;
  }

  /** Reports an unanswered call. `probe` must settle in bounded time, and report an answer if it gets one. */
  unanswered(sentAt: number, probe: () => Promise<unknown>): void {
    // A server that has answered others since is slow on one slot, not dead.
    if (this.#answeredAt > sentAt) return;
    this.#silent = true;
    if (!this.#probing) void this.#probeUntilAnswered(probe);
  }

  async #probeUntilAnswered(probe: () => Promise<unknown>): Promise<void> {
    this.#probing = true;
    while (this.#silent) {
      await probe().catch(() => {});
      if (this.#silent) await sleep(PROBE_PAUSE_MS, undefined, { ref: false });
    }
    this.#probing = false;
  }
}
