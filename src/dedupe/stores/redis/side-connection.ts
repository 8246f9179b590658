import { type Client, isCluster } from "./link.js";

/** A second connection to the same place, opened on first use, and again if its retries have run out. */
export class SideConnection<Use> {
  readonly #client: Client;
  readonly #prepare: (connection: Client) => Use;
  #current: { readonly connection: Client; readonly use: Use } | undefined;

  constructor(client: Client, prepare: (connection: Client) => Use) {
    this.#client = client;
    this.#prepare = prepare;
  }

  get(): Use {
    if (!this.#current || this.#current.connection.status === "end") {
      // Its errors reach the commands that meet them.
      const connection = duplicate(this.#client).on("error", () => {});
      this.#current = { connection, use: this.#prepare(connection) };
    }
    return this.#current.use;
  }

  close(): void {
    if (this.#current?.connection.status !== "end") this.#current?.connection.disconnect();
    this.#current = undefined;
  }
}

function duplicate(client: Client): Client {
  const options = { lazyConnect: false, enableOfflineQueue: true, enableAutoPipelining: false };
  // A WAIT that was sent again on a new connection would vouch for no write at all.
  return isCluster(client)
    ? client.duplicate([], options)
    : client.duplicate({ ...options, autoResubscribe: true, autoResendUnfulfilledCommands: false });
}
