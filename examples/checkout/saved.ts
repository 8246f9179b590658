// What the page remembers. A real shop has most of this on its server, as a cart with an id and a version.
import type { Item } from "./cart.js";

/** Filled in by start.js. */
declare const GRAPHQL_URL: string;

export interface Order {
  /** Shared by all tabs, until one of them starts a new order. */
  checkoutId: string;
  items: Item[];
  /** When any tab first sent it. */
  sentAt: number;
  confirmation?: string;
}

/** Within one checkout, the same cart is the same order. */
export const intentOf = ({ checkoutId, items }: Order): string => JSON.stringify([checkoutId, items]);

const CHECKOUT_ID = `checkout at ${GRAPHQL_URL}`;
const ORDERS = `orders at ${GRAPHQL_URL}`;

/** Storage can be full or blocked. Each tab then has a checkout of its own, and still keeps its order. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
const load = <T>(name: string): T | undefined => withStorage((storage) => JSON.parse(storage[name]));
const save = (name: string, value: unknown): void =>
  withStorage((storage) => storage.setItem(name, JSON.stringify(value)));

let ownCheckoutId: string | undefined;

export function startCheckout(): string {
  ownCheckoutId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  save(CHECKOUT_ID, ownCheckoutId);
  return ownCheckoutId;
}

/** The page asks as it loads, so tabs agree on the id long before a click, and need no lock. */
const checkoutId = (): string => load<string>(CHECKOUT_ID) ?? ownCheckoutId ?? startCheckout();

/** What all tabs have sent in this checkout, with the latest last. */
function sentOrders(): Order[] {
  const id = checkoutId();
  return (load<Order[]>(ORDERS) ?? []).filter((order) => order.checkoutId === id);
}

const otherOrders = (order: Order): Order[] =>
  sentOrders().filter((sent) => intentOf(sent) !== intentOf(order));

/** The order of these items. Another tab may have sent it already. */
export function orderOf(items: Item[]): Order {
  const order = { checkoutId: checkoutId(), items, sentAt: Date.now() };
  return sentOrders().find((sent) => intentOf(sent) === intentOf(order)) ?? order;
}

/** A tab's own order is in its history entry, which outlasts a reload even where storage is blocked. */
export function setTabOrder(order: Order | undefined): void {
  history.replaceState({ order }, "");
}

/** A reloaded tab goes on with its own order, and a new tab with the latest. */
export function orderAtLoad(): Order | undefined {
  const latest = sentOrders().at(-1);
  return history.state ? history.state.order : latest;
}

export function remember(order: Order): void {
  setTabOrder(order);
  save(ORDERS, [...otherOrders(order), order]);
}

export function forget(order: Order): void {
  setTabOrder(undefined);
  save(ORDERS, otherOrders(order));
}
