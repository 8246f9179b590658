import { ignore } from "../promises.js";
import type { Hold, Retention, Store } from "../stores/store.js";
import type { Call } from "./call.js";
import type { Lock } from "./lock.js";
import { report } from "./reporting.js";

const RETRY_MS = 100;

/** A keep or a release that the store has not confirmed yet. */
interface Pending {
  readonly hold: Hold;
  readonly retentions: readonly Retention[];
  readonly since: number;
  readonly giveUpAt: number;
}

/** Tells the store to keep or free the keys of calls that have ended. Its errors never reach a caller. */
export class Settler {
  readonly #store: Store;
  readonly #pending = new Set<Pending>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Resolves after the first try, and never rejects. Further tries run in the background. */
  settle(call: Call, lock: Lock, hold: Hold, retentions: readonly Retention[]): Promise<void> {
    const since = performance.now();
    const settling = this.#store.settle(hold, retentions);
    // A call that ran without the store has no lease to lose, and has reported the outage already.
    if (lock.askedAt === undefined) return settling.then(ignore, ignore);
    return settling.then(
      (held) => {
        if (!held) lock.lose("gone");
      },
      (error: unknown) => {
        const windowMs = Math.max(...retentions.map(({ ttlMs }) => ttlMs));
        report(call, { type: "storeError", operation: windowMs > 0 ? "keep" : "release", error });
        // A release is retried for one lease only: by then the keys have expired by themselves.
        const giveUpAt =
          since + Math.max(call.settings.leaseMs, Math.min(windowMs, call.settings.patienceMs));
        this.#pending.add({ hold, retentions, since, giveUpAt });
        this.#schedule();
      },
    );
  }

  /** Gives whatever is pending one last try. */
  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    return this.#retryAll();
  }

  #schedule(): void {
    if (this.#timer || this.#closed || this.#pending.size === 0) return;
    this.#timer = setTimeout(async () => {
      await this.#retryAll();
      this.#timer = undefined;
      this.#schedule();
    }, RETRY_MS).unref();
  }

  async #retryAll(): Promise<void> {
    const now = performance.now();
    const tries = [...this.#pending].map(async (pending) => {
      // The window counts from the success, not from the retry.
      const lateMs = Math.floor(now - pending.since);
      const retentions = pending.retentions.map((kept) => ({
        ...kept,
        ttlMs: Math.max(0, kept.ttlMs - lateMs),
      }));
      try {
        if (now < pending.giveUpAt) await this.#store.settle(pending.hold, retentions);
        this.#pending.delete(pending);
      } catch {
        // A full Redis refuses to keep keys but still renews a lease, which blocks duplicates until there is room.
        if (retentions.some(({ ttlMs }) => ttlMs > 0)) await this.#store.renew(pending.hold);
      }
    });
    await Promise.allSettled(tries);
  }
}
