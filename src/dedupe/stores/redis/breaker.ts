import { setTimeout as sleep } from "node:timers/promises";

const PROBE_PAUSE_MS = 100;

/** Remembers that one server has gone silent, so that calls need not each wait for their deadline. */
export class Breaker {
  #answeredAt = -Infinity;
  #outage: Error | undefined;
  #probing = false;

  /** While the server is silent, the error of the last call that found it so. */
  get outage(): Error | undefined {
    return this.#outage;
  }

  /** Any answer counts, also a late one or an error reply. */
  answered(): void {
    this.#answeredAt = performance.now();
    this.#outage = undefined;
  }

  /** Reports an unanswered call. `probe` must settle in bounded time, and report an answer if it gets one. */
  unanswered(sentAt: number, error: Error, probe: () => Promise<unknown>): void {
    // A server that has answered others since is slow on one slot, not dead.
    if (this.#answeredAt > sentAt) return;
    this.#outage = error;
    if (!this.#probing) void this.#probeUntilAnswered(probe);
  }

  async #probeUntilAnswered(probe: () => Promise<unknown>): Promise<void> {
    this.#probing = true;
    while (this.#outage) {
      await probe().catch(() => {});
      if (this.#outage) await sleep(PROBE_PAUSE_MS, undefined, { ref: false });
    }
    this.#probing = false;
  }
}
