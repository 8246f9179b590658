// Runs the servers of examples/set-ups, built as CommonJS, on one Redis and one PostgreSQL database.
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ApolloServer } from "@apollo/server";
import { ApolloServerPluginInlineTraceDisabled } from "@apollo/server/plugin/disabled";
import { startStandaloneServer } from "@apollo/server/standalone";
import { buildSubgraphSchema } from "@apollo/subgraph";
import { NestFactory } from "@nestjs/core";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { buildSchema, graphql as execute, getIntrospectionQuery, parse } from "graphql";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../../src/dedupe/index.js";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { assertWritesOnce } from "../../../src/dedupe/testing.js";
import { graphql } from "../../support/client.js";
import { newDatabase } from "../../support/database.js";
import { LOOPBACK, reservePort } from "../../support/ports.js";
import { missing } from "../../support/programs.js";
import { startRedis } from "../../support/redis.js";
import { buildProject, filesIn, filesOfPage } from "./built-project.js";

const FILES = { ...filesIn("examples/set-ups"), "otel.ts": filesOfPage("docs/guides/set-up.md")["otel.ts"] };

/** Compiles only while the decorator's arguments are typed. */
const MISTAKES = `
import { Dedupe } from "@graphql-dedupe/core/nestjs";
// @ts-expect-error
Dedupe({ key: ["email"] });
// @ts-expect-error
Dedupe({ onDuplicate: "replay" });`;

/** `load(name, instance)` requires a file, afresh for each instance's name. */
async function buildSetups() {
  const project = await buildProject({ ...FILES, "mistakes.ts": MISTAKES }, "commonjs");
  const require = createRequire(join(project, "package.json"));
  return function load(name: string, instance = "main") {
    cpSync(join(project, "built"), join(project, instance), { recursive: true, force: false });
    return require(`./${instance}/${name}.js`);
  };
}

let load: Awaited<ReturnType<typeof buildSetups>>;
/** What to undo after the last test, in reverse order. */
const closers: (() => unknown)[] = [];

const warnings: string[] = [];
process.on("warning", ({ name, message }) => name === "DedupeWarning" && warnings.push(message));

function open(name: string, instance?: string) {
  const module = load(name, instance);
  closers.push(() => module.dedupe?.close());
  return module;
}

const signedIn = async ({ req }) => ({ user: await load("users").userOf(req.headers.authorization) });

async function onApollo(options: object, context: (request) => Promise<object> = signedIn): Promise<string> {
  const plugins = [ApolloServerPluginInlineTraceDisabled()];
  const server = new ApolloServer({ ...options, plugins, stopOnTerminationSignals: false });
  closers.push(() => server.stop());
  return (await startStandaloneServer(server, { listen: { host: LOOPBACK, port: 0 }, context })).url;
}

/** The example's subgraph, and a second one that adds a field to its Order and has a guarded mutation too. */
async function federated(): Promise<string> {
  const dedupe = createDedupe({
    authorize: false,
    store: memoryStore(),
    caller: ({ authorization }) => authorization,
    idempotencyKey: (headers) => headers["idempotency-key"],
  });
  closers.push(() => dedupe.close());
  const typeDefs = parse(`${dedupe.typeDefs}
    extend schema @link(url: "https://specs.apollo.dev/federation/v2.5", import: ["@key"])
    type Order @key(fields: "id") { id: ID!, parcel: String }
    type Mutation { ship(to: String!, key: String): Int @dedupe(idempotencyKey: "key") }`);
  let shipped = 0;
  const resolvers = { Order: { parcel: ({ id }) => `parcel ${id}` }, Mutation: { ship: () => ++shipped } };
  const shipping = dedupe.apply(buildSubgraphSchema({ typeDefs, resolvers }), { hideDefinition: true });
  const gateway = load("gateway").gatewayFor([
    { name: "orders", url: await onApollo({ schema: open("subgraph").schema }) },
    { name: "shipping", url: await onApollo({ schema: shipping }, async ({ req }) => req.headers) },
  ]);
  return onApollo({ gateway }, async ({ req }) => ({ headers: req.headers }));
}

/** By the name of the example's file. Each starts its server, and gives the URL. */
const HOSTS: Record<string, () => Promise<string>> = {
  async apollo() {
    const { server, start } = open("apollo");
    closers.push(() => server.stop());
    return (await start(LOOPBACK, 0)).url;
  },
  async yoga() {
    const { server } = open("yoga");
    const port = await reservePort();
    closers.push(() => server.close().closeAllConnections());
    await once(server.listen(port, LOOPBACK), "listening");
    return `http://${LOOPBACK}:${port}/graphql`;
  },
  async nestjs() {
    const options = { logger: false, abortOnError: false };
    const app = await NestFactory.create(open("nestjs").AppModule, new FastifyAdapter(), options);
    closers.push(() => app.close());
    await app.listen(0, LOOPBACK);
    return `${await app.getUrl()}/graphql`;
  },
  typegraphql: () => onApollo({ schema: open("typegraphql").schema }),
  pothos: () => onApollo({ schema: open("pothos").schema }),
  async mercurius() {
    const { app } = open("mercurius");
    closers.push(() => app.close());
    return `${await app.listen({ host: LOOPBACK, port: 0 })}/graphql`;
  },
  gateway: federated,
};

test("every file of the folder is run", () => {
  const others = ["orders", "users", "schema", "subgraph", "postgres", "serverless", "otel"];
  const run = [...Object.keys(HOSTS), ...others].map((name) => `${name}.ts`);
  expect(Object.keys(FILES).sort()).toEqual(run.sort());
});

describe.skipIf(missing("redis", "postgres"))("examples/set-ups", () => {
  const rowsOf = (reference: string) =>
    load("orders").dataSource.query("SELECT id FROM orders WHERE reference = $1", [reference]);

  const count = () => load("orders").dataSource.getRepository("Order").count();

  beforeAll(async () => {
    const redis = await startRedis();
    closers.push(() => redis.stop());
    vi.stubEnv("REDIS_URL", redis.url);
    vi.stubEnv("DATABASE_URL", await newDatabase("postgres"));
    // Otherwise the gateway probes for cloud metadata, and reports to Apollo.
    vi.stubEnv("APOLLO_TELEMETRY_DISABLED", "true");
    vi.stubEnv("APOLLO_KEY", undefined);
    load = await buildSetups();
    const orders = load("orders");
    // Every server listens to this one client.
    orders.redis.setMaxListeners(30);
    await orders.dataSource.initialize();
    closers.push(() => Promise.all([orders.dataSource.destroy(), orders.redis.quit()]));
    await orders.dataSource.synchronize();
    for (const statement of ledgerSql("postgres")) await orders.dataSource.query(statement);
  });

  afterAll(async () => {
    for (const close of closers.reverse()) await close();
    vi.unstubAllEnvs();
  });

  describe.each(Object.keys(HOSTS))("%s", (host) => {
    let url: string;
    beforeAll(async () => {
      url = await HOSTS[host]();
    });

    const send = (user: string, query: string, variables?: object, headers = {}) =>
      graphql(url, query, variables, { headers: { authorization: user, ...headers } });

    async function order(user: string, reference: string, quantity = 2, selection = "id label") {
      const query = `mutation ($input: OrderInput!) { createOrder(input: $input) { ${selection} } }`;
      const { status, data, errors } = await send(user, query, { input: { reference, quantity } });
      return { status, order: data?.createOrder, error: errors?.[0] };
    }

    test("a double submit makes one row and replays the entity, also after Redis has lost its keys", async () => {
      const reference = `${host}-double`;
      const answers = await Promise.all([1, 2, 3].map(() => order("ada", reference)));
      await load("orders").redis.flushall();
      answers.push(await order("ada", reference));
      const rows = await rowsOf(reference);
      expect(rows).toHaveLength(1);
      const first = { status: 200, order: { id: `${rows[0].id}`, label: `2 of ${reference}` } };
      expect(answers).toEqual([first, first, first, first]);
    });

    test("passes assertWritesOnce", () => {
      const { dedupe } = load(host === "gateway" ? "subgraph" : host);
      return assertWritesOnce({ dedupe, send: (n) => order("ada", `${n}`), count });
    });

    test("another caller gets DUPLICATE, and not the order", async () => {
      await order("ada", `${host}-taken`);
      expect(await order("bo", `${host}-taken`)).toMatchObject({
        order: null,
        error: { extensions: { code: "DUPLICATE", retryable: false, key: ["reference"] } },
      });
    });

    test("a revoked user and a stranger are refused, and cannot tell a taken key from a free one", async () => {
      const user = `cy-${host}`;
      expect((await order(user, `${host}-revoked`)).error).toBeUndefined();
      load("users").revoked.add(user);
      for (const refused of [user, ""]) {
        const taken = await order(refused, `${host}-revoked`);
        expect(taken).toMatchObject({
          order: null,
          error: { message: expect.stringMatching(/not allowed|forbidden|access denied|not authorized/i) },
        });
        expect(await order(refused, `${host}-free`)).toEqual(taken);
      }
      expect(await rowsOf(`${host}-free`)).toEqual([]);
    });

    if (host === "nestjs" || host === "typegraphql") {
      test("input that fails validation does not block its correction", async () => {
        expect(JSON.stringify((await order("ada", `${host}-invalid`, 0)).error)).toContain("less than 1");
        expect((await order("ada", `${host}-invalid`, 1)).order).toMatchObject({
          label: `1 of ${host}-invalid`,
        });
        expect(await rowsOf(`${host}-invalid`)).toHaveLength(1);
      });
    }

    if (host === "gateway") {
      test("a replayed entity gets its fields from the other subgraph", async () => {
        const first = await order("ada", "joined", 1, "id parcel");
        expect(first.order.parcel).toBe(`parcel ${first.order.id}`);
        expect(await order("ada", "joined", 1, "id parcel")).toEqual(first);
      });

      test("a client's idempotency key reaches the subgraph", async () => {
        async function ship(key: string, to: string) {
          const { data, errors } = await send(
            "ada",
            `mutation { ship(to: "${to}") }`,
            {},
            { "idempotency-key": key },
          );
          return errors?.[0].extensions.code ?? data?.ship;
        }
        const answers = [
          await ship("a", "Oslo"),
          await ship("a", "Oslo"),
          await ship("b", "Oslo"),
          await ship("a", "Rome"),
        ];
        expect(answers).toEqual([1, 1, 2, "IDEMPOTENCY_KEY_MISMATCH"]);
      });

      test("the composed API has none of our types or directives", async () => {
        const { types, directives } = (await send("ada", getIntrospectionQuery())).data.__schema;
        const names = [...types, ...directives].map(({ name }) => name);
        expect(names).toContain("OrderInput");
        expect(names.filter((name) => /dedupe/i.test(name))).toEqual([]);
      });
    }
  });

  describe("serverless", () => {
    function start(instance: string) {
      closers.push(() => load("postgres", instance).pool.end());
      const { dedupe } = open("postgres", instance);
      const { POST } = load("serverless", instance);
      async function order(reference: string) {
        const body = JSON.stringify({
          query: `mutation { createOrder(reference: "${reference}", quantity: 1) }`,
        });
        const headers = { "content-type": "application/json", authorization: "ada" };
        const request = new Request("http://localhost/graphql", { method: "POST", headers, body });
        return (await POST(request)).json();
      }
      return { dedupe, order };
    }

    test("instances that share only PostgreSQL make one row, and give one answer", async () => {
      const instances = ["first", "second", "third"].map(start);
      const answers = await Promise.all([...instances, ...instances].map(({ order }) => order("cold")));
      const rows = await rowsOf("cold");
      expect(rows).toHaveLength(1);
      expect(answers).toEqual(Array(6).fill({ data: { createOrder: `${rows[0].id}` } }));
    });

    test("passes assertWritesOnce", () => {
      const { dedupe, order } = start("tested");
      return assertWritesOnce({ dedupe, send: (n) => order(`${n}`), count });
    });
  });

  test("otelEvents records the span that the page names", async () => {
    const exporter = new InMemorySpanExporter();
    const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
    provider.register();
    onTestFinished(() => provider.shutdown());
    const { dedupe } = open("otel");
    await execute({
      schema: dedupe.apply(buildSchema(dedupe.typeDefs + load("schema").sdl)),
      source: 'mutation { createOrder(input: { reference: "traced", quantity: 1 }) { id } }',
      rootValue: { createOrder: { id: 1 } },
      contextValue: { user: { id: "ada", mayOrder: true } },
    });
    expect(exporter.getFinishedSpans()).toMatchObject([
      { name: "dedupe Mutation.createOrder", attributes: { "dedupe.outcome": "succeeded" } },
    ]);
  });

  test("none of them has given a warning", () => expect(warnings).toEqual([]));
});
