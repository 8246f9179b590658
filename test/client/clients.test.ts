// Each set-up in docs/guides/frontend.md, run as it stands against the real server.
import { gql } from "@apollo/client";
import { commitMutation } from "relay-runtime";
import { describe, expect, onTestFinished, test } from "vitest";
import { CREATE_USER, editedSchema, orderOf, startApp } from "../app/harness.js";
import { exampleOf } from "../docs/example.js";
import { codeOf, SECTIONS } from "../docs/markdown.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { missing } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";

const PAGE = "docs/guides/frontend.md";
const run = (anchor, given) => exampleOf(SECTIONS.find(({ id }) => id === `${PAGE}#${anchor}`)).run(given);

const textOf = (name) => `mutation ${name}($input: CreateOrderInput!) { createOrder(input: $input) { id } }`;

/** What Relay's compiler makes of that text. */
function compiled(name) {
  const id = { kind: "ScalarField", name: "id" };
  const args = [{ kind: "Variable", name: "input", variableName: "input" }];
  const selections = [
    { kind: "LinkedField", name: "createOrder", args, concreteType: "Order", selections: [id] },
  ];
  const common = { name, argumentDefinitions: [{ kind: "LocalArgument", name: "input" }], selections };
  return {
    kind: "Request",
    fragment: { ...common, kind: "Fragment", type: "Mutation" },
    operation: { ...common, kind: "Operation" },
    params: { name, cacheID: name, id: null, metadata: {}, operationKind: "mutation", text: textOf(name) },
  };
}

/** How each client sends a mutation. All give its data, or reject. */
const MUTATE = {
  "apollo-client": async (client, name, variables) =>
    (await client.mutate({ mutation: gql(textOf(name)), variables })).data,
  urql: (client, name, variables) =>
    client
      .mutation(textOf(name), variables)
      .then(({ data, error }) => (error ? Promise.reject(error) : data)),
  relay: (client, name, variables) =>
    new Promise((resolve, reject) => {
      const onCompleted = (data, errors) => (errors ? reject(new Error(errors[0].message)) : resolve(data));
      commitMutation(client, { mutation: compiled(name), variables, onCompleted, onError: reject });
    }),
  "graphql-request": (client, name, variables) => client.request(textOf(name), variables),
};

test("every block of code on the page is run here", () => {
  const withCode = SECTIONS.filter(
    (section) => section.page === PAGE && codeOf(section, "js", "ts").length > 0,
  );
  expect(withCode.map(({ id }) => id.split("#")[1])).toEqual(["make-the-fetch", ...Object.keys(MUTATE)]);
});

describe.each(Object.keys(MUTATE))("%s", (anchor) => {
  async function shop(env = {}) {
    const DATABASE_URL = newSqlitePath();
    const server = await startApp({ ...env, DATABASE_URL });
    await server.graphql(CREATE_USER);
    const proxy = await startProxy(Number(new URL(server.url).port));
    onTestFinished(() => proxy.stop());
    const cart = { id: "a", version: 1 };
    const { orders } = await run("make-the-fetch", { session: { userId: "1" }, cart });
    const { client } = await run(anchor, { url: proxy.reroute(server.url), orders });
    return {
      proxy,
      cart,
      order: async (changes = {}, name = "CreateOrder") =>
        (await MUTATE[anchor](client, name, orderOf(changes))).createOrder.id,
      orderIds: async () => (await readRows(DATABASE_URL, "select id from orders")).map(({ id }) => `${id}`),
      rejections: (code) => server.logs.filter((line) => line.code === code).length,
    };
  }

  test("a double click makes one order, and the same items in the cart's next version another", async () => {
    const { order, cart, orderIds } = await shop();
    expect(await Promise.all([order(), order()])).toEqual(["1", "1"]);
    expect(await order()).toBe("1");
    cart.version++;
    expect([await order(), await orderIds()]).toEqual(["2", ["1", "2"]]);
  });

  test("a response lost on the wire is retried, and makes one order", async () => {
    // With no window, only the key can make the retry a replay.
    const { proxy, order, orderIds } = await shop(editedSchema("ttlMs: 30000", "ttlMs: 0"));
    const [dropped, id] = await Promise.all([proxy.dropNextResponse(), order()]);
    expect(dropped).toContain("200 OK");
    expect(await orderIds()).toEqual([id]);
  });

  test("a mutation that is not named is not retried", async () => {
    const { proxy, order } = await shop();
    void proxy.dropNextResponse();
    await expect(order({}, "Other")).rejects.toThrow(/fetch failed/);
  });

  test("the server's refusal reaches the client", async () => {
    const { order, orderIds } = await shop();
    await expect(order({ userId: "7" })).rejects.toThrow("input.userId names no user.");
    expect(await orderIds()).toEqual([]);
  });

  test.skipIf(missing("redis"))("a retryable rejection is retried until it passes", async () => {
    const redis = await startRedis();
    const strict = editedSchema(/("idempotencyKey", onOutage:) PROCEED/, "$1 REJECT");
    const { order, orderIds, rejections } = await shop({ ...redis.env, ...strict });
    redis.freeze();
    const ordering = order();
    await until(() => rejections("DEDUPE_UNAVAILABLE") > 0);
    redis.thaw();
    expect([await ordering]).toEqual(await orderIds());
  });
});
