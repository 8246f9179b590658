import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, vi } from "vitest";
import { version } from "../../package.json";
import { projectWith } from "../hosts/project.js";
import { startRedis } from "../support/redis.js";
import { type Cases, callerOf, newDedupe, serve } from "./example.js";
import { codeOf, SECTIONS } from "./markdown.js";

const SUBSCRIBE_SDL = 'type Mutation { subscribe(email: String!): Boolean @dedupe(keys: ["email"]) }';
const SUBSCRIBE = 'subscribe(email: "ada@example.com")';
const ORDER_SDL = `
  input OrderInput { sku: String, quantity: Int }
  type Order { id: ID }
  type Mutation { createOrder(input: OrderInput!): Order @dedupe(onDuplicate: REPLAY) }`;
const ORDER = 'createOrder(input: { sku: "tea", quantity: 1 }) { id }';

const subscribe = () => true;

const readmeCode = (anchor: string, language: string): string[] =>
  SECTIONS.filter(({ id }) => id === `README.md#${anchor}`).flatMap((section) => codeOf(section, language));

async function expectSecondRefused(call, first = SUBSCRIBE, second = first) {
  expect([true, "1"]).toContain(await call(first));
  expect(await call(second)).toBe("DUPLICATE");
}

/** Runs an example that sets up the library on REDIS_URL. */
async function setUp(run, Mutation) {
  const server = await startRedis();
  vi.stubEnv("REDIS_URL", server.url);
  const { schema, dedupe, redis } = await run({ resolvers: { Mutation } });
  onTestFinished(() => dedupe.close().then(() => redis.disconnect()));
  await redis.ping();
  return { server, call: callerOf(schema) };
}

export const reference: Cases = {
  async "README.md#a-whole-example"() {
    const [code] = readmeCode("a-whole-example", "js");
    const [output] = readmeCode("a-whole-example", "text");
    const options = { cwd: projectWith({ "example.mjs": code }), timeout: 30_000 };
    const printed = await promisify(execFile)(process.execPath, ["example.mjs"], options);
    expect(printed).toEqual({ stdout: output, stderr: "" });

    // The project above has every package, so check that the README installs those that the example imports.
    const imported = [...code.matchAll(/from "(.+)"/g)].map(([, name]) => name);
    expect(imported).toEqual(["@graphql-dedupe/core", "graphql"]);
    expect(readmeCode("install", "sh")).toEqual([
      `npm install graphql@16 ../graphql-dedupe/graphql-dedupe-core-${version}.tgz\n`,
    ]);
  },

  async "docs/reference/directive.md#the-dedupe-directive"({ sdl }) {
    const user = (name: string) => `createUser(name: "${name}", age: 36, sex: "f")`;
    await expectSecondRefused(serve(sdl, { createUser: () => 1 }), user("Ada"), user("Bo"));
  },

  async "docs/reference/directive.md#idempotency-keys"({ sdl }) {
    let payments = 0;
    const call = serve(sdl, { pay: () => ++payments });
    const pay = (key: string) => call(`pay(cents: 5, key: "${key}")`);
    expect([await pay("a"), await pay("a"), await pay("b")]).toEqual(["1", "1", "2"]);
  },

  async "docs/reference/directive.md#rules"({ run }) {
    const { rules } = await run();
    const dedupe = newDedupe({ rules, idempotencyKey: (context) => context.key });
    let runs = 0;
    const next = () => ++runs;
    const call = serve(
      "type Mutation { createOrder: Int, rename: Int, createToken: Int }",
      { createOrder: next, rename: next, createToken: next },
      dedupe,
    );
    const twice = async (field: string, key?: string) => [
      await call(field, { key }),
      await call(field, { key }),
    ];
    expect(await twice("createOrder")).toEqual([1, 1]);
    expect(await twice("rename")).toEqual([2, 3]);
    expect(await twice("rename", "a")).toEqual([4, 4]);
    expect(await twice("createToken", "a")).toEqual([5, 6]);
  },

  async "docs/reference/directive.md#groups"({ sdl }) {
    const call = serve(sdl, { signUp: () => 1, importUsers: () => 2 });
    await expectSecondRefused(call, 'signUp(input: { email: "a" })', 'importUsers(users: [{ email: "a" }])');
  },

  async "docs/reference/library.md#set-up"({ run }) {
    const { server, call } = await setUp(run, { subscribe });
    await expectSecondRefused(call);
    expect(await server.call("DBSIZE")).toBe(1);
  },

  async "docs/reference/library.md#stored-results"({ run }) {
    class Order {
      constructor(readonly id: string) {}
    }
    const call = serve(ORDER_SDL, { createOrder: () => new Order("7") }, newDedupe(await run()));
    const context = { loadOrder: async (id: string) => new Order(`${id}, loaded`) };
    expect([await call(ORDER, context), await call(ORDER, context)]).toEqual([
      { id: "7" },
      { id: "7, loaded" },
    ]);
  },

  async "docs/reference/library.md#classes"({ run }) {
    class Money {
      readonly #cents: number;
      constructor(cents: number) {
        this.#cents = cents;
      }
      get cents() {
        return this.#cents;
      }
    }
    class Order {
      readonly total = new Money(7);
      get id() {
        return this.total.cents;
      }
    }
    const call = serve(ORDER_SDL, { createOrder: () => new Order() }, newDedupe(await run({ Order, Money })));
    expect([await call(ORDER), await call(ORDER)]).toEqual([{ id: "7" }, { id: "7" }]);
  },

  async "docs/reference/library.md#inspect-remember-and-forget"({ run }) {
    const dedupe = newDedupe();
    const call = serve(SUBSCRIBE_SDL, { subscribe }, dedupe);
    const kept = { kind: "listed", key: ["email"], state: "kept", heldIn: ["store"] };
    expect({ ...(await run({ dedupe })) }).toMatchObject({ statuses: [kept], freed: [kept] });
    expect(await call(SUBSCRIBE)).toBe(true);
  },
};
