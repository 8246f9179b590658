import { ignore, sleep } from "../../promises.js";
import { isKept, type Records } from "../store.js";

const POLL_MS = 25;

interface Watch {
  readonly digest: string;
  readonly listener: () => void;
  /** The owner that was running at the last poll. */
  holder?: string | undefined;
}

/** Tells waiters when a holder ends. LISTEN does not pass a pooler, so all of a process's waiters share one poll. */
export class Poller {
  readonly #read: (digests: readonly string[]) => Promise<Records>;
  readonly #watches = new Set<Watch>();
  #polling = false;

  constructor(read: (digests: readonly string[]) => Promise<Records>) {
    this.#read = read;
  }

  /** The first poll always calls the listener, which tells it that listening has begun. */
  watch(digest: string, listener: () => void): () => void {
    const watch: Watch = { digest, listener };
    this.#watches.add(watch);
    if (!this.#polling) void this.#pollWhileWatched();
    return () => void this.#watches.delete(watch);
  }

  async #pollWhileWatched(): Promise<void> {
    this.#polling = true;
    while (this.#watches.size > 0) {
      // Waiters also ask for themselves now and then, and so learn of an outage.
      await this.#poll().catch(ignore);
      await sleep(POLL_MS, { ref: false });
    }
    this.#polling = false;
  }

  async #poll(): Promise<void> {
    const watches = [...this.#watches];
    const records = await this.#read(watches.map(({ digest }) => digest));
    for (const [index, watch] of watches.entries()) {
      const holder = isKept(records[index]) ? undefined : records[index]?.owner;
      const stillRuns = holder !== undefined && holder === watch.holder;
      watch.holder = holder;
      if (!stillRuns && this.#watches.has(watch)) watch.listener();
    }
  }
}
