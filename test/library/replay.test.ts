import { MapperKind, mapSchema } from "@graphql-tools/utils";
import { GraphQLError, graphql } from "graphql";
import { describe, expect, test } from "vitest";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { missing } from "../support/programs.js";
import { guarded, useRedis } from "./harness.js";

const SDL = `
input PayInput { cents: Int  clientMutationId: String }
type Payment { id: Int  clientMutationId: String  checkedAt: Int }
type Mutation {
  order(sku: String, note: String, key: String): Json @dedupe(onDuplicate: REPLAY, idempotencyKey: "key")
  refund(sku: String, key: String): Json @dedupe(idempotencyKey: "key")
  book(seat: Int, note: String, key: String): Json @dedupe(keys: ["seat"], onDuplicate: REPLAY, idempotencyKey: "key")
  signUp(name: String): Json @dedupe(onDuplicate: REPLAY, match: LOOSE, idempotency: NONE)
  pay(input: PayInput): Payment @dedupe(onDuplicate: REPLAY, idempotency: NONE)
}`;

class Entity {
  id = 7;
}

function replays(store) {
  const start = (options) =>
    guarded(SDL, { store: store(), idempotencyKey: (context) => context.header, ...options });

  async function inTurn(...calls) {
    const { call } = start();
    const answers = [];
    for (const [field, context] of calls.map((item) => [item].flat()))
      answers.push(await call(field, context));
    return answers;
  }

  test("equal calls at once all get the one result", async () => {
    const { call, runs, events } = start();
    expect(new Set(await Promise.all(Array.from({ length: 100 }, () => call('order(sku: "a")'))))).toEqual(
      new Set([1]),
    );
    expect(runs).toHaveLength(1);
    expect(events("replayed")).toHaveLength(99);
  });

  test("different orders, and equal orders with two keys, are two orders", async () => {
    expect(await inTurn('order(sku: "a")', 'order(sku: "b")', 'order(sku: "b", note: null)')).toEqual([
      1, 2, 3,
    ]);
    expect(await inTurn('order(key: "1")', 'order(key: "2")', 'order(key: "1")', "order")).toEqual([
      1, 2, 1, 3,
    ]);
  });

  test("an error is not replayed", async () => {
    expect(
      await inTurn(['order(key: "1")', { resolve: () => new Error("failed") }], 'order(key: "1")'),
    ).toEqual(["failed", 2]);
  });

  test("a sent key replays on a REJECT field too, and is private to caller and field", async () => {
    expect(
      await inTurn(
        'refund(key: "1")',
        'refund(key: "1")',
        ['refund(key: "1")', { caller: "bob" }],
        'order(key: "1")',
        "refund",
        "refund",
      ),
    ).toEqual([1, 1, 2, 3, 4, "DUPLICATE"]);
  });

  test("a key that is kept or running for another request is a mismatch", async () => {
    const { call, hold, error } = start();
    const first = await hold('order(sku: "a", key: "1")');
    expect(await call('order(sku: "b", key: "1")')).toBe("IDEMPOTENCY_KEY_MISMATCH");
    await first.end("done");
    expect((await error('order(sku: "b", key: "1")')).extensions).toEqual({
      code: "IDEMPOTENCY_KEY_MISMATCH",
      retryable: false,
    });
  });

  test("a listed key replays only the same request of the same caller, and never for a new sent key", async () => {
    expect(
      await inTurn(
        'book(seat: 1, key: "1")',
        'book(seat: 1, key: "1")',
        "book(seat: 1)",
        'book(seat: 1, key: "2")',
        'book(seat: 1, note: "aisle")',
        ["book(seat: 1)", { caller: "bob" }],
      ),
    ).toEqual([1, 1, 1, "DUPLICATE", "DUPLICATE", "DUPLICATE"]);
  });

  test("a loose match is a duplicate, but only the exact request is replayed", async () => {
    expect(await inTurn('signUp(name: "Ann")', 'signUp(name: " ANN")', 'signUp(name: "Ann")')).toEqual([
      1,
      "DUPLICATE",
      1,
    ]);
  });

  test("the argument's key wins over the option's, and both name the same attempt", async () => {
    expect(
      await inTurn(
        ["order", { header: "1" }],
        ['order(key: "1")', { header: "2" }],
        ["order", { header: "2" }],
      ),
    ).toEqual([1, 1, 2]);
  });

  test("a result keeps its types", async () => {
    const result = {
      at: new Date(5),
      big: 10n ** 30n,
      map: new Map([[1, new Set([undefined])]]),
      bytes: [Buffer.from("é"), Buffer.alloc(0)],
      nothing: undefined,
      numbers: [Number.NaN, -0],
      text: "a|b\0\ud800'\\ 😀",
    };
    const { call } = start({ resolve: () => result });
    await call("order");
    const replayed = await call("order");
    expect(replayed).not.toBe(result);
    expect(replayed).toStrictEqual(result);
  });

  test.each([null, undefined, "", 0])("the result %o is replayed", async (result) => {
    const { call, runs } = start({ resolve: () => result });
    expect([await call("order"), await call("order")]).toEqual([result ?? null, result ?? null]);
    expect(runs).toHaveLength(1);
  });

  test.each([
    ["a class instance", { entity: new Entity() }],
    ["a subclass of Date", new (class Zoned extends Date {})()],
    ["a lazy field", { items: () => [] }],
    ["a promise for a field", { items: Promise.resolve([]) }],
    ["over 1 MiB", "é".repeat(600_000)],
  ])("a result that is %s reaches the first caller, warns, and blocks", async (_, result) => {
    const { call, events } = start({ resolve: () => result });
    expect(await call("order")).toBe(result);
    expect(await call("order")).toBe("DUPLICATE");
    const warnings = events("warning").filter(({ field }) => field === "Mutation.order");
    expect(warnings).toMatchObject([{ code: "RESULT_NOT_STORED" }]);
  });
}

describe("on the memory store", () => replays(memoryStore));
describe.skipIf(missing("redis"))("on Redis", () => replays(useRedis().store));

test("a replay echoes its own clientMutationId, and resolves child fields anew under any alias", async () => {
  let checks = 0;
  const resolve = ({ input }) => ({ id: 1, clientMutationId: input.clientMutationId });
  const { call } = guarded(SDL, { resolve, resolvers: { Payment: { checkedAt: () => ++checks } } });
  await call('pay(input: { cents: 5, clientMutationId: "a" }) { checkedAt }');
  expect(
    await call('pay(input: { clientMutationId: "b", cents: 5 }) { id clientMutationId checkedAt }'),
  ).toEqual({ id: 1, clientMutationId: "b", checkedAt: 2 });
  expect(await call("pay(input: { cents: 5 }) { clientMutationId }")).toEqual({ clientMutationId: null });
});

test("a codec stores an id and reloads the entity", async () => {
  const codec = {
    encode: (entity) => entity.id,
    decode: async (id, context, info) => ({ id, loadedFor: context.caller, by: info.fieldName }),
  };
  const { call } = guarded(SDL, { codec, resolve: () => new Entity() });
  await call("order");
  expect(await call("order")).toEqual({ id: 7, loadedFor: "ann", by: "order" });
});

test("a deploy that adds or removes the codec misreads no stored result", async () => {
  const codec = { encode: ({ id }) => id, decode: (id) => ({ id, loaded: true }) };
  const shared = { store: memoryStore(), resolve: () => ({ id: 7 }) };
  const [plain, coded] = [guarded(SDL, shared), guarded(SDL, { ...shared, codec })];
  await plain.call('order(sku: "a")');
  expect(await coded.call('order(sku: "a")')).toEqual({ id: 7 });
  await coded.call('order(sku: "b")');
  expect(await plain.call('order(sku: "b")')).toBe("DUPLICATE");
});

test("a replayed entity with private fields echoes clientMutationId", async () => {
  class Payment {
    #id = 7;
    get id() {
      return this.#id;
    }
    checkedAt() {
      return this.#id + 1;
    }
  }
  const { call } = guarded(SDL, { codec: { encode: () => 0, decode: () => Object.freeze(new Payment()) } });
  await call("pay(input: { cents: 5 }) { id }");
  expect(
    await call('pay(input: { cents: 5, clientMutationId: "b" }) { id checkedAt clientMutationId }'),
  ).toEqual({
    id: 7,
    checkedAt: 8,
    clientMutationId: "b",
  });
});

test("a result is stored only where it can be replayed", async () => {
  const { call, dedupe, events } = guarded(SDL, { resolve: () => new Entity() });
  await call("refund");
  expect(events("warning")).toEqual([]);
  expect(await dedupe.inspect("Mutation.refund", {}, { caller: "ann" })).toMatchObject([
    { state: "kept", replayable: false },
  ]);
});

test("a sent key is kept for idempotencyTtlMs, and listed keys for the field's window", async () => {
  const { call, dedupe } = guarded(SDL);
  await call('book(seat: 1, key: "1")');
  const [sent, seat] = await dedupe.inspect("Mutation.book", { seat: 1, key: "1" }, { caller: "ann" });
  expect(Math.round(sent.remainingMs / 3_600_000)).toBe(24);
  expect(seat.remainingMs).toBeLessThanOrEqual(30_000);
});

test("the claim's idempotencyKey is a stable digest, private to the caller", async () => {
  const resolve = (_, info) => claimOf(info).idempotencyKey;
  const digest = (field, caller) => guarded(SDL, { resolve }).call(field, { caller });
  const first = await digest('order(key: "secret")', "ann");
  expect(first).toMatch(/^[\w-]{43}$/);
  expect(await digest('order(key: "secret")', "ann")).toBe(first);
  expect(await digest('order(key: "secret")', "bob")).not.toBe(first);
  expect(await digest("order", "ann")).toBeNull();
});

test("a key has 1 to 255 characters", async () => {
  const { call } = guarded(SDL);
  const order = (key) => call(`order(key: "${key}")`);
  expect([await order(""), await order("x".repeat(256)), await order("😀".repeat(255))]).toEqual([
    "BAD_USER_INPUT",
    "BAD_USER_INPUT",
    1,
  ]);
});

test("one header cannot cover two calls to a field in one operation", async () => {
  const { execute } = guarded(SDL, { idempotencyKey: () => "header" });
  const { data, errors } = await execute('mutation { a: order b: order c: order(key: "own") d: refund }');
  expect(data).toEqual({ a: 1, b: null, c: 2, d: 3 });
  expect(errors).toMatchObject([{ extensions: { code: "BAD_USER_INPUT" } }]);
});

test("a replay outside an authorisation wrapper's permission discloses nothing", async () => {
  const schema = mapSchema(guarded(SDL, { resolve: () => "the receipt" }).schema, {
    [MapperKind.MUTATION_ROOT_FIELD]: (field) => ({
      ...field,
      resolve: (source, args, context, info) =>
        context.allowed ? field.resolve(source, args, context, info) : new GraphQLError("Forbidden"),
    }),
  });
  const order = (allowed) =>
    graphql({ schema, source: 'mutation { order(key: "1") }', contextValue: { caller: "ann", allowed } });
  expect((await order(true)).data.order).toBe("the receipt");
  expect(await order(false)).toMatchObject({ data: { order: null }, errors: [{ message: "Forbidden" }] });
});
