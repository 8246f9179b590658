import { setTimeout as sleep } from "node:timers/promises";

const PROBE_PAUSE_MS = 100;

/** A circuit breaker for one server. Once a call times out, later ones fail at once until a probe is answered. */
export class Breaker {
  #answeredAt = -Infinity;
  #outage: Error | undefined;
  #probing = false;

  /** While the server is silent, the error of the last call that found it so. */
  get outage(): Error | undefined {
    return this.#outage;
  }

  /** Ends the outage. Any answer shows that the server lives, also a late one or an error reply. */
  answered(): void {
    this.#answeredAt = performance.now();
    this.#outage = undefined;
  }

  /** Reports an unanswered call. `probe` must settle in bounded time, and report an answer if it gets one. */
  unanswered(sentAt: number, error: Error, probe: () => Promise<unknown>): void {
    // No outage if the server has answered anything since this call was sent: only this call had trouble.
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
