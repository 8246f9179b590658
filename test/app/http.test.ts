import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { auditServer } from "graphql-http";
import { describe, expect, test } from "vitest";
import { CREATE_ORDER, CREATE_USER, codeOf, orderOf, readiness, startApp } from "./harness.js";

const BROWSER = { headers: { accept: "text/html" } };

test("the graphql-http audit finds no error", async () => {
  const results = await auditServer({ url: (await startApp()).url });
  expect(results.filter(({ status }) => status === "ok").length).toBeGreaterThan(40);
  expect(results.filter(({ status }) => status === "error").map(({ name }) => name)).toEqual([]);
});

test("/ leads a browser to Sandbox, with the examples and without telemetry", async () => {
  const { get, url } = await startApp();
  const response = await get("/", BROWSER);
  expect(response.url).toBe(url);
  const page = await response.text();
  expect(page).toContain("mutation SameNameAndAge");
  expect(page).toContain('"runTelemetry":false');
});

test.each([
  [{}, true],
  [{ SANDBOX: "false" }, false],
  [{ NODE_ENV: "production" }, false],
  [{ NODE_ENV: "production", SANDBOX: "true" }, true],
])("with %j, Sandbox and introspection are on: %s", async (env, on) => {
  const { get, graphql } = await startApp(env);
  expect((await (await get("/graphql", BROWSER)).text()).includes("EmbeddedSandbox")).toBe(on);
  expect((await graphql("{ __schema { queryType { name } } }")).errors === undefined).toBe(on);
});

test("a healthy server says so", async () => {
  const server = await startApp();
  expect(await (await server.get("/healthz")).json()).toEqual({ status: "ok" });
  expect(await readiness(server)).toEqual({ http: 200, status: "ok", database: "up", store: "up" });
});

test.each([
  ["application/json", "{ not json", 400],
  ["application/json", "", 400],
  ["application/json", '[{"query":"{__typename}"}]', 400],
  ["text/plain", '{"query":"{__typename}"}', 400],
  ["application/xml", "<query/>", 415],
])("a %s body of %j is a coded error", async (type, body, status) => {
  const response = await (await startApp()).get("/graphql", {
    method: "POST",
    headers: { "content-type": type },
    body,
  });
  expect([response.status, codeOf(await response.json())]).toEqual([status, "BAD_REQUEST"]);
});

describe("CORS", () => {
  const SHOP = "https://shop.example.com";

  test.each([
    [{}, "http://localhost:5173", true],
    [{}, "http://[::1]:3000", true],
    [{}, "https://studio.apollographql.com", true],
    [{}, "http://localhost.example.com", false],
    [{}, SHOP, false],
    [{ NODE_ENV: "production" }, "http://localhost:5173", false],
    [
      { NODE_ENV: "production", CORS_ORIGINS: "https://a.example.com, HTTPS://Shop.Example.com/" },
      SHOP,
      true,
    ],
    [{ CORS_ORIGINS: SHOP }, "http://localhost:5173", false],
    [{ CORS_ORIGINS: "*" }, SHOP, true],
  ])("with %j, %s is allowed: %s", async (env, origin, allowed) => {
    const { headers } = await (await startApp(env)).graphql("{ __typename }", {}, { origin });
    expect([origin, "*"].includes(headers["access-control-allow-origin"])).toBe(allowed);
  });

  test("a page may send Idempotency-Key and read Idempotent-Replayed", async () => {
    const { get, graphql } = await startApp({ CORS_ORIGINS: SHOP });
    const asked = {
      "access-control-request-method": "POST",
      "access-control-request-headers": "content-type,idempotency-key",
    };
    const preflight = await get("/graphql", { method: "OPTIONS", headers: { origin: SHOP, ...asked } });
    expect(preflight.status).toBe(204);
    expect(preflight.headers.get("access-control-allow-headers")).toContain("idempotency-key");
    const { headers } = await graphql("{ __typename }", {}, { origin: SHOP });
    expect(headers["access-control-expose-headers"]).toBe("Idempotent-Replayed, Retry-After");
  });
});

test("a success logs nothing, and a rejection one line without its arguments", async () => {
  const { graphql, logs } = await startApp();
  logs.length = 0;
  await graphql(CREATE_USER, { name: "Private Name" });
  await graphql(CREATE_ORDER, { ...orderOf(), key: "private-key" });
  expect(logs).toEqual([]);
  await graphql(CREATE_USER, { name: "Private Name" });
  await graphql(CREATE_ORDER, { ...orderOf({ note: "Private note" }), key: "private-key" });
  expect(logs).toMatchObject([
    {
      msg: "rejected",
      field: "Mutation.createUser",
      code: "DUPLICATE",
      key: ["name", "age"],
      source: "store",
    },
    { msg: "rejected", field: "Mutation.createOrder", code: "IDEMPOTENCY_KEY_MISMATCH" },
  ]);
  expect(JSON.stringify(logs)).not.toMatch(/private/i);
});

test("a subscription is refused as invalid", async () => {
  const { status, errors } = await (await startApp()).graphql("subscription { orders { totalCount } }");
  expect([status, errors]).toMatchObject([
    400,
    [{ message: "This server has no subscriptions.", extensions: { code: "GRAPHQL_VALIDATION_FAILED" } }],
  ]);
});

test.each([
  ["headers", "POST /graphql HTTP/1.1\r\nhost: shop\r\n"],
  [
    "body",
    "POST /graphql HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{",
  ],
])(
  "a request that stalls in its %s gets a 408, without Node's own longer waits",
  { timeout: 25_000 },
  async (_part, start) => {
    const { hostname, port } = new URL((await startApp({}, { requestTimeoutMs: 200 })).url);
    const socket = connect(Number(port), hostname);
    socket.write(start);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 408/);
  },
);
