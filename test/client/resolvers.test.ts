// The client against a real server whose resolver writes with no transaction, and may fail afterwards.
import { once } from "node:events";
import { createServer } from "node:http";
import { createSchema, createYoga } from "graphql-yoga";
import nodeFetch from "node-fetch";
import { expect, onTestFinished, test } from "vitest";
import { idempotentFetch } from "../../src/dedupe/client.js";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { startProxy } from "../support/proxy.js";
import { until } from "../support/until.js";

const SDL = `
  type Query { ok: Boolean }
  type Order { id: Int!, receipt: String, deliveryEstimate: String }
  type Mutation { order(sku: String): Order @dedupe(idempotency: REQUIRED, waitMs: 5000) }
`;

/** `shop.afterInsert` is what the resolver does once it has written. */
async function startShop(options = {}) {
  const dedupe = createDedupe({
    store: memoryStore(),
    caller: () => "ada",
    authorize: () => {},
    idempotencyKey: ({ request }) => request.headers.get("idempotency-key"),
  });
  const resolvers = {
    Mutation: {
      async order() {
        const id = ++shop.orders;
        await shop.afterInsert();
        return { id, receipt: "é".repeat(100_000) };
      },
    },
    Order: { deliveryEstimate: noMail },
  };
  const schema = dedupe.apply(createSchema({ typeDefs: [dedupe.typeDefs, SDL], resolvers }));
  const server = createServer(createYoga({ schema, logging: false })).on("request", () => shop.requests++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = await startProxy(server.address().port);
  onTestFinished(async () => {
    await proxy.stop();
    server.close().closeAllConnections();
    await dedupe.close();
  });

  const url = `http://127.0.0.1:${proxy.port}/graphql`;
  const orders = idempotentFetch({ operations: ["Order"], user: () => "ada", ...options });
  function send(fields = "id") {
    const query = `mutation Order($sku: String) { order(sku: $sku) { ${fields} } }`;
    const body = JSON.stringify({ query, variables: { sku: "tea" } });
    return orders(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  }
  /** The order's id, or the error's code. */
  async function click(fields?) {
    const { data, errors } = await (await send(fields)).json();
    return data?.order?.id ?? errors[0].extensions.code;
  }
  const shop = {
    orders: 0,
    requests: 0,
    afterInsert: () => {},
    url,
    proxy,
    send,
    click,
    reset: orders.reset,
  };
  return shop;
}

function noMail() {
  throw new Error("The mail server is down.");
}

test("a resolver that outlasts a try and then fails writes once", async () => {
  const shop = await startShop({ timeoutMs: 500, tries: 20 });
  shop.afterInsert = () => until(() => shop.requests > 1).then(noMail);
  expect([await shop.click(), shop.orders]).toEqual(["EARLIER_CALL_FAILED", 1]);
});

test("a failure whose answer is lost writes once for each click", async () => {
  const shop = await startShop();
  shop.afterInsert = noMail;
  for (const [clicks, key] of [
    [1, /once:/],
    [2, /once:\w+;/],
    [3, /once:\w+;/],
  ]) {
    shop.proxy.dropResponseTo(key);
    expect([await shop.click(), shop.orders]).toEqual(["EARLIER_CALL_FAILED", clicks]);
  }
});

test("a double click on a resolver that fails writes once", async () => {
  const shop = await startShop();
  shop.afterInsert = noMail;
  const answers = await Promise.all([shop.click(), shop.click()]);
  expect([answers, shop.orders]).toEqual([Array(2).fill("INTERNAL_SERVER_ERROR"), 1]);
});

test.each([
  ["a stored key", {}],
  ["an intent", { intent: () => "cart-1" }],
])("with %s, a click after a failure runs the resolver, and its success is replayed", async (_, options) => {
  const shop = await startShop(options);
  shop.afterInsert = noMail;
  expect(await shop.click()).toBe("INTERNAL_SERVER_ERROR");
  shop.afterInsert = () => {};
  shop.proxy.dropResponseTo(/once:[\w-]+;/);
  expect([await shop.click(), await shop.click(), shop.orders]).toEqual([2, 2, 2]);
});

test("an order whose child field failed does not swallow the next", async () => {
  const { click, reset } = await startShop();
  expect([await click("id deliveryEstimate"), await click("id deliveryEstimate")]).toEqual([1, 1]);
  reset();
  expect(await click("id deliveryEstimate")).toBe(2);
});

test("two checkouts with equal variables are two orders by their intents", async () => {
  let cart = 1;
  const { click } = await startShop({ intent: () => cart });
  expect([await click(), await click()]).toEqual([1, 1]);
  cart++;
  expect(await click()).toBe(2);
});

test.each([
  ["the global fetch", undefined],
  ["node-fetch", nodeFetch],
])("a large answer through %s keeps its body, headers and address", async (_, fetch) => {
  const { send, url } = await startShop({ fetch });
  const response = await send("receipt");
  expect([response.url, response.statusText]).toEqual([url, "OK"]);
  expect(response.headers.get("content-type")).toContain("application/json");
  expect((await response.json()).data.order.receipt === "é".repeat(100_000)).toBe(true);
});
