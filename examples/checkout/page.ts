// The checkout form. It names each order with an intent, and `idempotentFetch` does the keys and the retries.
import {
  ApolloClient,
  CombinedGraphQLErrors,
  gql,
  HttpLink,
  InMemoryCache,
  ServerError,
} from "@apollo/client";
import { idempotentFetch } from "graphql-dedupe/client";
import { dollars, itemsInCart, showCart } from "./cart.js";
import { byId, demoFetch } from "./demo.js";
import {
  forget,
  intentOf,
  type Order,
  orderAtLoad,
  orderOf,
  remember,
  setTabOrder,
  startCheckout,
} from "./saved.js";

/** Filled in by start.js. */
declare const GRAPHQL_URL: string;
declare const USER_ID: string;

type Placed = { createOrder: { id: string; totalCents: number } | null };

const PLACE_ORDER = gql`
  mutation PlaceOrder($input: CreateOrderInput!) { createOrder(input: $input) { id totalCents } }
`;
/** The codes that prove that nothing was ordered. After any other error, the order may exist. */
const REFUSALS: unknown[] = ["BAD_USER_INPUT", "NOT_FOUND"];
/** The server forgets a key after 24 hours, and would then take the same intent for a new order. */
const KEY_LIFE_MS = 23 * 60 * 60 * 1000;

/** The order that this tab shows. Without one, the cart is open. */
let current: Order | undefined;

const orders = idempotentFetch({
  operations: ["PlaceOrder"],
  user: () => USER_ID,
  intent: () => current && intentOf(current),
  fetch: demoFetch(GRAPHQL_URL, () => {
    if (current && !current.confirmation) show(current, "No confirmation yet. Retrying…");
  }),
});
const link = new HttpLink({ uri: GRAPHQL_URL, fetch: orders });
const client = new ApolloClient({ link, cache: new InMemoryCache() });

const isTooOld = ({ sentAt }: Order): boolean => Date.now() - sentAt >= KEY_LIFE_MS;

/** A confirmation always stays, before any other news. */
function show(order?: Order, news = ""): void {
  current = order;
  showCart(order?.items);
  byId("status").textContent = `${order?.confirmation ?? ""} ${news}`.trim();
  byId("new-order").hidden = !(order && (order.confirmation || isTooOld(order)));
}

function reasonOf(error: unknown): string {
  if (CombinedGraphQLErrors.is(error)) return "The server did not confirm your order.";
  if (!ServerError.is(error)) return "The server cannot be reached.";
  return `The server ${error.statusCode < 500 ? "refused the request" : "failed"} (HTTP ${error.statusCode}).`;
}

async function send(order: Order, news: string): Promise<void> {
  const isRepeat = order.confirmation !== undefined;
  remember(order);
  if (isTooOld(order))
    return show(
      order,
      isRepeat ? "It was not ordered again." : "Your order is too old to check. It may have been placed.",
    );

  // A confirmed order is sent again only to show its replay.
  show(order, isRepeat ? "Checking…" : news);
  const variables = { input: { userId: USER_ID, items: order.items } };
  const { data, error } = await client.mutate<Placed>({
    mutation: PLACE_ORDER,
    variables,
    errorPolicy: "all",
  });
  if (order !== current) return;

  if (isRepeat) {
    show(order, "It was not ordered again.");
  } else if (data?.createOrder) {
    order.confirmation = `Thank you. Order ${data.createOrder.id} comes to ${dollars(data.createOrder.totalCents)}.`;
    remember(order);
    show(order);
  } else if (CombinedGraphQLErrors.is(error) && REFUSALS.includes(error.errors[0]?.extensions?.code)) {
    forget(order);
    show(undefined, `Nothing was ordered: ${error.message}`);
  } else {
    show(order, `${reasonOf(error)} It is safe to press “Place order” again.`);
  }
}

byId("checkout").addEventListener("submit", (event) => {
  event.preventDefault();
  const order = current ?? orderOf(itemsInCart());
  if (order.items.length > 0) void send(order, "Placing your order…");
  else show(undefined, "Your cart is empty.");
});
byId("new-order").addEventListener("click", () => {
  startCheckout();
  setTabOrder(undefined);
  show();
  // This button is now hidden, and would take the keyboard's focus with it.
  byId("cart").focus({ preventScroll: true });
});
byId("cart").addEventListener("input", () => show());

const last = orderAtLoad();
if (last) setTabOrder(last);
// Sending it again counts as a click, which runs a failed resolver again. That is safe here, where it writes in a transaction.
if (last && !last.confirmation) void send(last, "Checking your unconfirmed order…");
else show(last);
