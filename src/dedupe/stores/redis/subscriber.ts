import { Listeners } from "../listeners.js";
import { type Client, sideConnection } from "./link.js";

/** Hears the script's notices, on a connection of its own that opens when the first call waits. */
export class Subscriber {
  readonly #client: Client;
  readonly #listeners = new Listeners();
  #connection: Client | undefined;

  constructor(client: Client) {
    this.#client = client;
  }

  watch(key: string, listener: () => void): () => void {
    // The script publishes on the key's full name, and ioredis adds no prefix to a channel.
    const channel = (this.#client.options.keyPrefix ?? "") + key;
    this.#connection ??= sideConnection(this.#client).on("message", (heard: string) => this.#listeners.notify(heard));
    const connection = this.#connection;
    this.#listeners.add(channel, listener);
    // Waiters poll as well, so a refused or lost subscription only slows them down.
    connection.subscribe(channel).then(listener, listener);
    return () => {
      if (this.#listeners.remove(channel, listener)) connection.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    this.#connection?.disconnect();
    this.#connection = undefined;
  }
}
