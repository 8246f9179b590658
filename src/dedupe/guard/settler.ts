import type { Hold, Retention, Store } from "../stores/store.js";
import type { Call } from "./call.js";

const RETRY_MS = 100;

interface Debt {
  readonly hold: Hold;
  readonly retentions: readonly Retention[];
  readonly since: number;
  readonly giveUpAt: number;
}

const ignore = (): void => {};

/** Tells the store how calls ended. Its trouble never reaches a caller. */
export class Settler {
  readonly #store: Store;
  readonly #debts = new Set<Debt>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Resolves after the first try, and never rejects. */
  settle({ hold, grant, lease, site }: Call, retentions: readonly Retention[]): Promise<void> | undefined {
    if (!hold) return undefined;
    const since = performance.now();
    const settling = this.#store.settle(hold, retentions);
    // A call that ran without the store has already waited out one deadline.
    if (!grant) return void settling.catch(ignore);
    return settling.then(
      (held) => {
        if (!held) lease?.lose("gone");
      },
      (error: unknown) => {
        const windowMs = Math.max(...retentions.map(({ ttlMs }) => ttlMs));
        site.report({ type: "storeError", operation: windowMs > 0 ? "keep" : "release", error });
        // The lease does the work of a release that never arrives.
        const giveUpAt = since + Math.max(hold.leaseMs, Math.min(windowMs, site.settings.maxRunMs));
        this.#debts.add({ hold, retentions, since, giveUpAt });
        this.#schedule();
      },
    );
  }

  /** Gives what is still owed one last try. */
  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    return this.#retryAll();
  }

  #schedule(): void {
    if (this.#timer || this.#closed || this.#debts.size === 0) return;
    this.#timer = setTimeout(async () => {
      await this.#retryAll();
      this.#timer = undefined;
      this.#schedule();
    }, RETRY_MS).unref();
  }

  async #retryAll(): Promise<void> {
    const now = performance.now();
    const tries = [...this.#debts].map(async (debt) => {
      // The window counts from the success, not from the retry.
      const lateMs = Math.floor(now - debt.since);
      const retentions = debt.retentions.map(({ ttlMs, result }) => ({
        ttlMs: Math.max(0, ttlMs - lateMs),
        result,
      }));
      try {
        if (now < debt.giveUpAt) await this.#store.settle(debt.hold, retentions);
        this.#debts.delete(debt);
      } catch {
        // A full Redis refuses to keep keys, but renews them.
        if (retentions.some(({ ttlMs }) => ttlMs > 0)) await this.#store.renew(debt.hold);
      }
    });
    await Promise.allSettled(tries);
  }
}
