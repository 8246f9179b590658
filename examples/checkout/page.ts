// The checkout form. Its one rule: a form has one idempotency key, however often it is sent.
import { gql, HttpLink, type TypedDocumentNode } from "@apollo/client";
import { createClient } from "./client.js";
import { timelineLink } from "./timeline.js";

/** Filled in by start.js. */
declare const GRAPHQL_URL: string;
declare const USER_ID: string;

const PLACE_ORDER: TypedDocumentNode<{ createOrder: { id: string; totalCents: number } }> = gql`
  mutation PlaceOrder($input: CreateOrderInput!, $idempotencyKey: String!) {
    createOrder(input: $input, idempotencyKey: $idempotencyKey) { id totalCents }
  }
`;
const COUNT_ORDERS: TypedDocumentNode<{ orders: { totalCount: number } }> = gql`
  query CountOrders($userId: ID!) { orders(userId: $userId) { totalCount } }
`;

const byId = <Found = HTMLElement>(id: string): Found => document.getElementById(id) as Found;
const cart = byId<HTMLFieldSetElement>("cart");
const dropNext = byId<HTMLInputElement>("drop");
const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`;

/** Stands in for a bad network: the server gets the request, and its answer is thrown away. */
async function lossyFetch(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const drop = dropNext.checked && String(init?.body).includes("PlaceOrder");
  if (drop) dropNext.checked = false;
  const response = await fetch(url, init);
  if (drop) throw new TypeError("The response was dropped.");
  return response;
}

const http = new HttpLink({ uri: GRAPHQL_URL, fetch: lossyFetch });
const client = createClient(timelineLink(byId("timeline"), byId("attempt")).concat(http));

let idempotencyKey: string;

function openForm(): void {
  idempotencyKey = crypto.randomUUID();
  byId("key").textContent = idempotencyKey;
  byId("status").textContent = "";
  byId("again").hidden = true;
  cart.disabled = false;
}

function itemsInCart(): { sku: string; quantity: number; unitPriceCents: number }[] {
  return [...cart.querySelectorAll("input")].map((input) => ({
    sku: input.name,
    quantity: input.valueAsNumber || 0,
    unitPriceCents: Number(input.dataset.cents),
  }));
}

function showTotal(): void {
  const cents = itemsInCart().reduce((sum, item) => sum + item.quantity * item.unitPriceCents, 0);
  byId("total").textContent = dollars(cents);
}

async function showOrderCount(): Promise<void> {
  const variables = { userId: USER_ID };
  const count = await client
    .query({
      query: COUNT_ORDERS,
      variables,
      fetchPolicy: "no-cache",
      context: { queryDeduplication: false },
    })
    .then(({ data }) => data?.orders.totalCount)
    .catch(() => undefined);
  byId("count").textContent = `${count ?? "?"}`;
}

async function placeOrder(): Promise<void> {
  // The key now stands for this cart: the server would refuse it with any other.
  cart.disabled = true;
  const variables = { input: { userId: USER_ID, items: itemsInCart() }, idempotencyKey };
  const { data, error } = await client.mutate({ mutation: PLACE_ORDER, variables, errorPolicy: "all" });
  const order = data?.createOrder;
  // A slow answer may belong to a form that the visitor has left.
  if (variables.idempotencyKey === idempotencyKey) {
    byId("status").textContent = order
      ? `Thank you. Order ${order.id} comes to ${dollars(order.totalCents)}.`
      : `Not confirmed (${error?.message}). It is safe to press “Place order” again.`;
    // Until this order is confirmed, a new key could order it twice.
    if (order) byId("again").hidden = false;
  }
  await showOrderCount();
}

byId("checkout").addEventListener("submit", (event) => {
  event.preventDefault();
  void placeOrder();
});
byId("again").addEventListener("click", openForm);
cart.addEventListener("input", showTotal);

openForm();
showTotal();
void showOrderCount();
