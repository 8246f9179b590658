// Yoga on graphql 17, over HTTP, with Yoga's own executor and with that of graphql 17.
import { once } from "node:events";
import { createServer } from "node:http";
import { execute, GraphQLSchema, versionInfo } from "graphql";
import { createSchema, createYoga, useExecutionCancellation } from "graphql-yoga-5.24";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { deferred } from "../library/harness.js";
import { LOOPBACK, reservePort } from "../support/ports.js";
import { until } from "../support/until.js";

const SDL = `
  type Query { ok: Boolean }
  type Mutation {
    signUp(email: String!, plan: String = "free"): String @dedupe(keys: ["email"])
    pay(cents: Int!): String @dedupe(onDuplicate: REPLAY)
    edit(name: String!): String @dedupe(keys: [], ttlMs: 0, waitMs: 50000)
  }`;

const useGraphql17Executor = () => ({
  onExecute: ({ setExecuteFn }) =>
    setExecuteFn((args) => execute({ ...args, abortSignal: args.contextValue.request.signal })),
});

test("the tests and Yoga share one copy of graphql 17", () => {
  expect(versionInfo.major).toBe(17);
  expect(createSchema({ typeDefs: "type Query { ok: Int }" })).toBeInstanceOf(GraphQLSchema);
});

describe.each([
  ["Yoga's executor", useExecutionCancellation],
  ["the executor of graphql 17", useGraphql17Executor],
])("with %s", (_, plugin) => {
  async function serve(resolve) {
    const store = memoryStore();
    const events = [];
    const dedupe = createDedupe({
      authorize: false,
      store,
      caller: () => "ada",
      onEvent: ({ type }) => events.push(type),
    });
    const Mutation = { signUp: resolve, pay: resolve, edit: resolve };
    const schema = dedupe.apply(createSchema({ typeDefs: [dedupe.typeDefs, SDL], resolvers: { Mutation } }));
    const port = await reservePort();
    const server = createServer(createYoga({ schema, plugins: [plugin()], logging: false }));
    onTestFinished(() => void server.close().closeAllConnections());
    await once(server.listen(port, LOOPBACK), "listening");

    /** The field's value, or its error's code. */
    async function call(field: string, signal?: AbortSignal) {
      const body = JSON.stringify({ query: `mutation { value: ${field} }` });
      const request = { method: "POST", headers: { "content-type": "application/json" }, body, signal };
      const { data, errors } = await (await fetch(`http://${LOOPBACK}:${port}/graphql`, request)).json();
      return errors ? errors[0].extensions.code : data.value;
    }
    return { store, events, call };
  }

  test("of many equal calls one runs, and the default window refuses a later one", async () => {
    const resolve = vi.fn((_source, { plan }) => plan);
    const { call } = await serve(resolve);
    expect(await Promise.all(Array.from({ length: 10 }, () => call('signUp(email: "a")')))).toContain("free");
    expect(await call('signUp(email: "a")')).toBe("DUPLICATE");
    expect(resolve).toHaveBeenCalledOnce();
  });

  test("a retry gets the first result", async () => {
    let runs = 0;
    const { call } = await serve(() => `payment ${++runs}`);
    expect([await call("pay(cents: 5)"), await call("pay(cents: 5)")]).toEqual(["payment 1", "payment 1"]);
  });

  test("a waiter whose request is aborted leaves its queue, and the next one runs", async () => {
    const names = [];
    const release = deferred();
    const { store, events, call } = await serve((_source, { name }) => {
      names.push(name);
      return release.promise.then(() => name);
    });
    const holder = call('edit(name: "holder")');
    await until(() => names.length === 1);

    const [acquire, read] = [vi.spyOn(store, "acquire"), vi.spyOn(store, "read")];
    const client = new AbortController();
    const leaver = call('edit(name: "leaver")', client.signal);
    await until(() => acquire.mock.calls.length > 0);
    const stayer = call('edit(name: "stayer")');
    // Only a call that arrives behind a waiter reads its keys instead of asking for them.
    await until(() => read.mock.calls.length > 0);

    client.abort();
    await expect(leaver).rejects.toMatchObject({ name: "AbortError" });
    await until(() => events.includes("failed"));

    release.resolve();
    expect([await holder, await stayer]).toEqual(["holder", "stayer"]);
    expect(names).toEqual(["holder", "stayer"]);
  });
});
