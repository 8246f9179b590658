import { memoryStore } from "../../../src/dedupe/index.js";
import type { Store } from "../../../src/dedupe/stores/store.js";
import { Actor } from "./scheduler.js";
import type { Server } from "./server.js";
import type { World } from "./world.js";

/** The real memory store, shared by all servers over the network as Redis would be. */
export class SharedStore {
  readonly actor = new Actor("store");
  readonly #world: World;
  #store = memoryStore();

  constructor(world: World) {
    this.#world = world;
  }

  /** Loses all keys, and all subscriptions with them. */
  wipe(): void {
    this.#store = memoryStore();
  }

  connect(server: Server): Store {
    const { network, faults } = this.#world;
    const ask = <T>(what: string, operation: () => Promise<T>): Promise<T> =>
      network.request<T>(server, this.actor, what, (reply, fail) => void operation().then(reply, fail));
    return {
      outlivesProcess: true,
      open: () => () => {},
      acquire: (hold, willWait) => ask("acquire", () => this.#store.acquire(hold, willWait)),
      renew: (hold) => ask("renew", () => this.#store.renew(hold)),
      settle: (hold, retentions) =>
        ask(retentions.some(({ ttlMs }) => ttlMs > 0) ? "keep" : "release", () =>
          this.#store.settle(hold, retentions),
        ),
      read: (keys) => ask("read", () => this.#store.read(keys)),
      forget: (keys, owners) => ask("forget", () => this.#store.forget(keys, owners)),
      watch: (keys, digest, listener) => {
        let watching = true;
        const notify = (): void => {
          if (watching && !faults.losesNotice()) network.send(server, () => watching && listener());
        };
        network.send(this.actor, () => this.#store.watch(keys, digest, notify));
        return () => {
          watching = false;
        };
      },
    };
  }
}
