import type { SideConnection } from "./connection.js";

/** Holds a side connection and what is built on it. It opens on first use, and again after it has ended. */
export class OnDemand<Use extends { readonly side: SideConnection }> {
  readonly #open: () => Use;
  #current: Use | undefined;

  constructor(open: () => Use) {
    this.#open = open;
  }

  get(): Use {
    if (!this.#current || this.#current.side.ended()) this.#current = this.#open();
    return this.#current;
  }

  close(): void {
    if (this.#current?.side.ended() === false) this.#current.side.close();
    this.#current = undefined;
  }
}
