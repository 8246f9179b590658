// The two client set-ups in examples/, against the real server and without a browser.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gql, HttpLink } from "@apollo/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { createClient as apolloClient } from "../../examples/checkout/client.js";
import { createClient as urqlClient } from "../../examples/urql.js";
import { folderWith, ROOT } from "../cli/run.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { missing } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { until } from "../support/until.js";

const CREATE_USER = 'mutation { createUser(name: "Ada", age: 36, sex: FEMALE) { id } }';
const PLACE_ORDER = `mutation ($input: CreateOrderInput!, $idempotencyKey: String) {
  createOrder(input: $input, idempotencyKey: $idempotencyKey) { id }
}`;

function apollo(uri: string) {
  const client = apolloClient(new HttpLink({ uri }));
  return {
    query: async (text: string) => (await client.query({ query: gql(text) })).data,
    mutate: async (text: string, variables: object) =>
      (await client.mutate({ mutation: gql(text), variables })).data,
  };
}

function urql(url: string) {
  const client = urqlClient(url);
  const dataOf = ({ data, error }) => (error ? Promise.reject(error) : data);
  return {
    query: (text: string) => client.query(text, {}).then(dataOf),
    mutate: (text: string, variables: object) => client.mutation(text, variables).then(dataOf),
  };
}

describe.each([
  ["Apollo Client", apollo],
  ["urql", urql],
])("%s", (_, connect) => {
  async function shop(env: Record<string, string> = {}) {
    const DATABASE_URL = newSqlitePath();
    const server = await startServer({ ...env, DATABASE_URL });
    const proxy = await startProxy(server.port);
    onTestFinished(() => proxy.stop());
    const client = connect(proxy.reroute(server.url));
    const userId = (await server.graphql<{ createUser: { id: string } }>(CREATE_USER)).data?.createUser.id;
    return {
      server,
      proxy,
      client,
      async order(idempotencyKey?: string, quantity = 1): Promise<string> {
        const input = { userId, items: [{ sku: "tea", quantity, unitPriceCents: 5 }] };
        return (await client.mutate(PLACE_ORDER, { input, idempotencyKey })).createOrder.id;
      },
      orderIds: async () =>
        (await readRows<{ id: unknown }>(DATABASE_URL, "select id from orders")).map(({ id }) => String(id)),
      rejections: (code: string) => server.logs().filter((line) => line.code === code).length,
    };
  }

  test("a double submit makes one order, and a new key another", async () => {
    const { client, order, orderIds } = await shop();
    const [first, second] = await Promise.all([order("form-1"), order("form-1")]);
    expect(second).toBe(first);
    const next = await order("form-2");
    expect((await orderIds()).sort()).toEqual([first, next].sort());
    expect(await client.query("{ orders { totalCount } }")).toMatchObject({ orders: { totalCount: 2 } });
  });

  test("a response lost on the wire is retried, and makes one order", async () => {
    const { proxy, order, orderIds } = await shop();
    const [dropped, id] = await Promise.all([proxy.dropNextResponse(), order("form-1")]);
    expect(dropped).toContain("200 OK");
    expect(await orderIds()).toEqual([id]);
  });

  test("a mutation without a key is not retried", async () => {
    const { proxy, order } = await shop();
    void proxy.dropNextResponse();
    await expect(order()).rejects.toThrow(/fetch failed/);
  });

  test("a final rejection is not retried", async () => {
    const { server, order, rejections } = await shop();
    await order("form-1");
    await expect(order("form-1", 2)).rejects.toThrow(/already used with other arguments/);
    await server.stop();
    expect(rejections("IDEMPOTENCY_KEY_MISMATCH")).toBe(1);
  });

  test.skipIf(missing("redis"))("a retryable rejection is retried until it passes", async () => {
    const sdl = readFileSync(join(ROOT, "schema.graphql"), "utf8").replaceAll(
      "onOutage: PROCEED",
      "onOutage: REJECT",
    );
    const redis = await startRedis();
    const SCHEMA_PATH = join(folderWith({ "schema.graphql": sdl }), "schema.graphql");
    const { order, orderIds, rejections } = await shop({ ...redis.env, SCHEMA_PATH });
    redis.freeze();
    const ordering = order("form-1");
    await until(() => rejections("DEDUPE_UNAVAILABLE") > 0);
    redis.thaw();
    expect([await ordering]).toEqual(await orderIds());
  });
});

// The browser's tests show the same for Apollo Client.
test("urql retries after an HTTP 429, and after a response that hangs", async () => {
  let requests = 0;
  const gateway = createServer((_, response) => {
    requests++;
    if (requests === 1) response.writeHead(429).end();
    if (requests === 3) response.setHeader("content-type", "application/json").end('{"data":{"ok":true}}');
  });
  await once(gateway.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void gateway.close());
  const client = urql(`http://127.0.0.1:${gateway.address().port}/graphql`);
  expect(await client.query("{ ok }")).toEqual({ ok: true });
});
