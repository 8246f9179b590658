// The checkout form. `idempotentFetch` has the keys and the retries; the page only remembers what to show.
import { ApolloClient, CombinedGraphQLErrors, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { idempotentFetch } from "graphql-dedupe/client";
import { dollars, type Item, itemsInCart, showCart } from "./cart.js";
import { byId, demoFetch } from "./demo.js";

/** Filled in by start.js. */
declare const GRAPHQL_URL: string;
declare const USER_ID: string;

interface Order {
  items: Item[];
  sentAt: number;
  confirmation?: string;
}
type Placed = { createOrder: { id: string; totalCents: number } | null };

const PLACE_ORDER = gql`
  mutation PlaceOrder($input: CreateOrderInput!) { createOrder(input: $input) { id totalCents } }
`;
/** The codes that prove that nothing was ordered. After any other error, the order may exist. */
const REFUSALS: unknown[] = ["BAD_USER_INPUT", "NOT_FOUND"];
const KEY_LIFE_MS = 23 * 60 * 60 * 1000;
const LAST_ORDER = `last order of ${USER_ID} at ${GRAPHQL_URL}`;

let current: Order | undefined;

const orders = idempotentFetch({
  operations: ["PlaceOrder"],
  user: () => USER_ID,
  // The same cart is the same order until "Start a new order", even in a tab that slept for hours.
  keepMs: KEY_LIFE_MS,
  fetch: demoFetch(GRAPHQL_URL, () => current && show(current, "No confirmation yet. Retrying…")),
});
const link = new HttpLink({ uri: GRAPHQL_URL, fetch: orders });
const client = new ApolloClient({ link, cache: new InMemoryCache() });

/** Storage can be full or blocked. The page then works on, but forgets its order at a reload. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
const load = (): Order | undefined => withStorage((storage) => JSON.parse(storage[LAST_ORDER]));
const save = (order: Order): void =>
  withStorage((storage) => storage.setItem(LAST_ORDER, JSON.stringify(order)));
const isTooOld = ({ sentAt }: Order): boolean => Date.now() - sentAt >= KEY_LIFE_MS;

/** Without an order, the cart is open. A confirmation is never replaced by a late failure. */
function show(order?: Order, status = ""): void {
  current = order;
  showCart(order?.items);
  byId("status").textContent = order?.confirmation ?? status;
  byId("new-order").hidden = !order?.confirmation;
}

/** Opens the cart, and forgets the order, unless another tab has saved one of its own since. */
function drop(status?: string): void {
  const isSaved = JSON.stringify(load()?.items) === JSON.stringify(current?.items);
  if (isSaved) withStorage((storage) => storage.removeItem(LAST_ORDER));
  show(undefined, status);
}

async function send(order: Order, status: string): Promise<void> {
  show(order, status);
  if (isTooOld(order)) return drop("Your last order is too old to check. It may have been placed.");
  save(order);
  const variables = { input: { userId: USER_ID, items: order.items } };
  const { data, error } = await client.mutate<Placed>({
    mutation: PLACE_ORDER,
    variables,
    errorPolicy: "all",
  });
  if (order !== current || order.confirmation) return;

  if (data?.createOrder) {
    order.confirmation = `Thank you. Order ${data.createOrder.id} comes to ${dollars(data.createOrder.totalCents)}.`;
    save(order);
    show(order);
  } else if (CombinedGraphQLErrors.is(error) && REFUSALS.includes(error.errors[0]?.extensions?.code)) {
    drop(`Nothing was ordered: ${error.message}`);
  } else {
    show(order, "The server cannot be reached. It is safe to press “Place order” again.");
  }
}

byId("checkout").addEventListener("submit", (event) => {
  event.preventDefault();
  const order = current ?? { items: itemsInCart(), sentAt: Date.now() };
  // A confirmed order is sent again only to show its replay, and not once its key may have ended.
  if (order.confirmation && (isTooOld(order) || order.confirmation !== load()?.confirmation)) return;
  if (order.items.length > 0) void send(order, "Placing your order…");
  else show(undefined, "Your cart is empty.");
});
byId("new-order").addEventListener("click", () => {
  orders.reset();
  drop();
  // This button is now hidden, and would take the keyboard's focus with it.
  byId("cart").focus({ preventScroll: true });
});
byId("cart").addEventListener("input", () => show());

const last = load();
if (last && !last.confirmation) void send(last, "Checking your unconfirmed order…");
else show(last);
