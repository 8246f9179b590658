import { Listeners } from "../listeners.js";
import type { Client } from "./link.js";
import { SideConnection } from "./side-connection.js";

/** Hears the script's notices, on a connection of its own that opens when the first call waits. */
export class Subscriber {
  readonly #keyPrefix: string;
  readonly #listeners = new Listeners();
  readonly #side: SideConnection<Client>;

  constructor(client: Client) {
    this.#keyPrefix = client.options.keyPrefix ?? "";
    this.#side = new SideConnection(client, (connection) =>
      connection.on("message", (channel: string) => this.#listeners.notify(channel)),
    );
  }

  watch(key: string, listener: () => void): () => void {
    // The script publishes on the key's full name, and ioredis adds no prefix to a channel.
    const channel = this.#keyPrefix + key;
    const connection = this.#side.get();
    const greet = (): void => this.#listeners.greet(channel, listener);
    this.#listeners.add(channel, listener);
    // Waiters poll as well, so a refused or lost subscription only slows them down.
    connection.subscribe(channel).then(greet, greet);
    return () => {
      if (this.#listeners.remove(channel, listener)) connection.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    this.#side.close();
  }
}
