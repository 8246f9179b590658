import { Listeners } from "../listeners.js";
import type { Connection, SideConnection } from "./connection.js";
import { OnDemand } from "./on-demand.js";

/** Hears what the script publishes when a holder ends, on a connection that opens when the first call waits. */
export class Subscriber {
  readonly #keyPrefix: string;
  readonly #listeners = new Listeners();
  readonly #connection: OnDemand<{ side: SideConnection }>;

  constructor(main: Connection) {
    this.#keyPrefix = main.keyPrefix;
    this.#connection = new OnDemand(() => ({
      side: main.openSide((channel) => this.#listeners.notify(channel)),
    }));
  }

  watch(key: string, listener: () => void): () => void {
    // The script publishes on the key's full name, which includes the client's prefix.
    const channel = this.#keyPrefix + key;
    const { side } = this.#connection.get();
    const started = (): void => this.#listeners.notifyOne(channel, listener);
    this.#listeners.add(channel, listener);
    // Waiters poll as well, so a refused or lost subscription only slows them down.
    side.subscribe(channel).then(started, started);
    return () => {
      if (this.#listeners.remove(channel, listener)) side.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    this.#connection.close();
  }
}
