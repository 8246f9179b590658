// The checkout form. Its one rule: an order has one idempotency key, however often it is sent.
import { CombinedGraphQLErrors, gql, type TypedDocumentNode } from "@apollo/client";
import { dollars, itemsInCart, lockCart, showTotal, unlockCart } from "./cart.js";
import { createClient } from "./client.js";
import { demoTransport } from "./demo.js";
import { isTooOldToRetry, type Order, unconfirmedOrder } from "./unconfirmed.js";

/** Filled in by start.js. */
declare const GRAPHQL_URL: string;
declare const USER_ID: string;

const PLACE_ORDER: TypedDocumentNode<{ createOrder: { id: string; totalCents: number } }> = gql`
  mutation PlaceOrder($input: CreateOrderInput!, $idempotencyKey: String!) {
    createOrder(input: $input, idempotencyKey: $idempotencyKey) { id totalCents }
  }
`;
/** The codes that prove that nothing was ordered. After any other error, the order may exist. */
const REFUSALS: unknown[] = ["BAD_USER_INPUT", "NOT_FOUND"];

// In your own page: createClient(new HttpLink({ uri: GRAPHQL_URL })).
const client = createClient(demoTransport(GRAPHQL_URL));
const unconfirmed = unconfirmedOrder(`unconfirmed order of ${USER_ID} at ${GRAPHQL_URL}`);
const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

let current: Order;

function show(order: Order, status: string): void {
  current = order;
  if (order.sentAt) lockCart(order.items);
  else unlockCart();
  byId("key").textContent = order.idempotencyKey;
  byId("status").textContent = status;
  // Until this order is confirmed, a new key could order it twice.
  byId("new-order").hidden = !order.confirmed;
}

function openForm(status = ""): void {
  show({ idempotencyKey: crypto.randomUUID(), items: [] }, status);
}

function dropOrder(order: Order, status: string): void {
  unconfirmed.remove(order);
  openForm(status);
}

async function send(order: Order, status: string): Promise<void> {
  if (isTooOldToRetry(order)) {
    return dropOrder(order, "Your earlier order is too old to send again. Check your orders first.");
  }
  if (!order.confirmed) show(order, status);
  const variables = { input: { userId: USER_ID, items: order.items }, idempotencyKey: order.idempotencyKey };
  const { data, error } = await client.mutate({ mutation: PLACE_ORDER, variables, errorPolicy: "all" });
  // A late answer must not replace a confirmation, or the form that the visitor has moved on to.
  if (order.confirmed || order !== current) return;

  if (data?.createOrder) {
    order.confirmed = true;
    unconfirmed.remove(order);
    show(order, `Thank you. Order ${data.createOrder.id} comes to ${dollars(data.createOrder.totalCents)}.`);
  } else if (CombinedGraphQLErrors.is(error) && REFUSALS.includes(error.errors[0]?.extensions?.code)) {
    dropOrder(order, `Nothing was ordered: ${error.message}`);
  } else {
    show(order, "Not confirmed yet. It is safe to press “Place order” again.");
  }
}

/** Takes over an order that another tab, or this one before a reload, left unconfirmed. */
function resumeUnconfirmed(): boolean {
  const order = unconfirmed.load();
  if (!order || order.idempotencyKey === current.idempotencyKey) return false;
  void send(order, "Checking your unconfirmed order…");
  return true;
}

function placeOrder(): void {
  if (resumeUnconfirmed()) return;
  if (!current.sentAt) {
    current.items = itemsInCart();
    if (current.items.length === 0) {
      show(current, "Your cart is empty.");
      return;
    }
    current.sentAt = Date.now();
    // Saved before it is sent: the page may be gone by the time the answer comes.
    unconfirmed.save(current);
  }
  void send(current, "Placing your order…");
}

byId("checkout").addEventListener("submit", (event) => {
  event.preventDefault();
  placeOrder();
});
byId("new-order").addEventListener("click", () => {
  openForm();
  // This button is now hidden, and would take the keyboard's focus with it.
  byId("cart").focus({ preventScroll: true });
});
byId("cart").addEventListener("input", showTotal);
addEventListener("storage", resumeUnconfirmed);

openForm();
resumeUnconfirmed();
