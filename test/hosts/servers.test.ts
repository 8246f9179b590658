// The same promises, through each server and schema builder that users bring.
import { once } from "node:events";
import { createServer } from "node:http";
import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";
import { makeExecutableSchema } from "@graphql-tools/schema";
import SchemaBuilder from "@pothos/core";
import type { GraphQLSchema } from "graphql";
import { createYoga } from "graphql-yoga";
import { describe, expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { graphql } from "../support/client.js";
import { LOOPBACK, reservePort } from "../support/ports.js";

interface Context {
  user?: string | null;
  key?: string | null;
}

type Write = () => Promise<number>;

function schemaFirst(write: Write, typeDefs: string): GraphQLSchema {
  const sdl = `
    type Query { ok: Boolean }
    input SignUpInput { email: String! }
    type Mutation {
      signUp(input: SignUpInput!): Int @dedupe(keys: ["email"], match: LOOSE)
      pay(cents: Int!, key: String): Int @dedupe(onDuplicate: REPLAY, idempotencyKey: "key")
    }`;
  return makeExecutableSchema({
    typeDefs: [typeDefs, sdl],
    resolvers: { Mutation: { signUp: write, pay: write } },
  });
}

function pothos(write: Write): GraphQLSchema {
  const builder = new SchemaBuilder({});
  const input = builder.inputType("SignUpInput", {
    fields: (t) => ({ email: t.string({ required: true }) }),
  });
  builder.queryType({ fields: (t) => ({ ok: t.boolean({ resolve: () => true }) }) });
  builder.mutationType({
    fields: (t) => ({
      signUp: t.int({
        args: { input: t.arg({ type: input, required: true }) },
        extensions: { directives: { dedupe: { keys: ["email"], match: "LOOSE" } } },
        resolve: write,
      }),
      pay: t.int({
        args: { cents: t.arg.int({ required: true }), key: t.arg.string() },
        // The form that Pothos's directives plugin writes by default.
        extensions: {
          directives: [{ name: "dedupe", args: { onDuplicate: "REPLAY", idempotencyKey: "key" } }],
        },
        resolve: write,
      }),
    }),
  });
  return builder.toSchema();
}

async function apollo(schema: GraphQLSchema, port: number): Promise<void> {
  const server = new ApolloServer<Context>({ schema, stopOnTerminationSignals: false });
  onTestFinished(() => server.stop());
  await startStandaloneServer(server, {
    listen: { host: LOOPBACK, port },
    context: async ({ req }) =>
      ({ user: req.headers["x-user"], key: req.headers["idempotency-key"] }) as Context,
  });
}

async function yoga(schema: GraphQLSchema, port: number): Promise<void> {
  const context = ({ request: { headers } }: { request: Request }): Context => ({
    user: headers.get("x-user"),
    key: headers.get("idempotency-key"),
  });
  const server = createServer(createYoga({ schema, context, logging: false })).listen(port, LOOPBACK);
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
}

describe.each([
  ["Apollo Server", schemaFirst, apollo],
  ["GraphQL Yoga", schemaFirst, yoga],
  ["Pothos on Yoga", pothos, yoga],
])("%s", (_, build, serve) => {
  async function start() {
    let writes = 0;
    const dedupe = createDedupe<Context>({
      authorize: false,
      store: memoryStore(),
      caller: ({ user }) => user,
      idempotencyKey: ({ key }) => key,
    });
    const port = await reservePort();
    await serve(dedupe.apply(build(async () => ++writes, dedupe.typeDefs)), port);
    const call = (query: string, headers?: Record<string, string>) =>
      graphql(`http://${LOOPBACK}:${port}/graphql`, query, undefined, { headers });
    return { call, writes: () => writes };
  }

  test("of many equal calls one runs, and the rejection reaches the client unmasked", async () => {
    const { call, writes } = await start();
    const signUp = (email: string) => call(`mutation { signUp(input: { email: "${email}" }) }`);
    await Promise.all(Array.from({ length: 20 }, () => signUp("ada@example.com")));
    expect(await signUp(" ADA@example.com")).toMatchObject({
      status: 200,
      errors: [{ path: ["signUp"], extensions: { code: "DUPLICATE", retryable: false, key: ["email"] } }],
    });
    expect(writes()).toBe(1);
  });

  test("a retry gets its own caller's first result", async () => {
    const { call } = await start();
    const pay = (user: string) => call("mutation { pay(cents: 5) }", { "x-user": user });
    const answers = [await pay("ada"), await pay("bo"), await pay("ada"), await pay("")];
    expect(answers.map(({ data }) => data?.pay)).toEqual([1, 2, 1, null]);
    expect(answers[3].errors?.[0].extensions.code).toBe("CALLER_REQUIRED");
  });

  test("a key in a header covers one call, in every request that repeats it", async () => {
    const { call } = await start();
    const headers = { "x-user": "ada", "idempotency-key": "k" };
    for (const _attempt of [1, 2]) {
      expect(await call("mutation { a: pay(cents: 5) b: pay(cents: 5) }", headers)).toMatchObject({
        data: { a: 1, b: null },
        errors: [{ extensions: { code: "BAD_USER_INPUT" } }],
      });
    }
    const changed = await call("mutation { pay(cents: 6) }", headers);
    expect(changed.errors?.[0].extensions.code).toBe("IDEMPOTENCY_KEY_MISMATCH");
  });

  test("introspection shows the rule", async () => {
    const { call } = await start();
    const { data } = await call('{ __type(name: "Mutation") { fields { description } } }');
    expect(JSON.stringify(data)).toContain("Deduplicated: calls with the same `email`");
  });
});
