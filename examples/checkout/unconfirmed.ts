// Remembers an order that was sent and not yet confirmed, across reloads and tabs.
import type { Item } from "./cart.js";

export interface Order {
  idempotencyKey: string;
  items: Item[];
  /** When it was first sent. From then on, its items must not change. */
  sentAt?: number;
  confirmed?: boolean;
}

export interface UnconfirmedOrder {
  load(): Order | null;
  save(order: Order): void;
  remove(order: Order): void;
}

/** The server remembers an idempotency key for 24 hours. After that, a retry would be a new order. */
const RETRY_FOR_MS = 23 * 60 * 60 * 1000;

export const isTooOldToRetry = ({ sentAt = Date.now() }: Order): boolean =>
  Date.now() - sentAt > RETRY_FOR_MS;

/** Put the customer's id in `name`, so that whoever signs in next does not send this order. */
export function unconfirmedOrder(name: string): UnconfirmedOrder {
  const load = (): Order | null => JSON.parse(localStorage.getItem(name) ?? "null");
  return {
    load,
    save: (order) => localStorage.setItem(name, JSON.stringify(order)),
    remove({ idempotencyKey }) {
      // Another tab may have saved a newer order since.
      if (load()?.idempotencyKey === idempotencyKey) localStorage.removeItem(name);
    },
  };
}
