import { describe, expect, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { missing } from "../support/programs.js";
import { guarded, useRedis } from "./harness.js";

const SDL = `
enum Plan { FREE PAID }
input Account { team: ID!  plan: Plan = FREE  password: String! }
type Mutation {
  claim(input: Account!): Json @dedupe(keys: ["team,plan"], permanent: true)
  book(seats: [Int!]!): Json @dedupe(keys: ["seats[]"], onDuplicate: REPLAY)
  order(sku: String!, key: String): Json @dedupe(idempotencyKey: "key")
}`;
const CLAIM = 'claim(input: { team: "7", password: "x" })';

function commands(store) {
  const start = () => guarded(SDL, { store: store(), resolvers: { Plan: { FREE: 0, PAID: 1 } } });

  test("a permanent key blocks until it is forgotten, named by raw arguments", async () => {
    const { call, dedupe } = start();
    await call(CLAIM);
    const kept = {
      kind: "listed",
      key: ["team", "plan"],
      state: "kept",
      remainingMs: null,
      heldIn: ["store"],
    };
    expect(await dedupe.inspect("Mutation.claim", { input: { team: 7, plan: "FREE" } })).toMatchObject([
      kept,
    ]);
    expect(await dedupe.forget("Mutation.claim", { input: { team: 7 } })).toMatchObject([kept]);
    expect(await dedupe.forget("Mutation.claim", { input: { team: 7 } })).toEqual([]);
    expect(await call(CLAIM)).toBe(2);
  });

  test("remember blocks like a success", async () => {
    const { call, dedupe } = start();
    await dedupe.remember("Mutation.claim", { input: { team: "7" } });
    await dedupe.remember("Mutation.order", { sku: "a" }, { caller: "ann", idempotencyKey: "1" });
    expect(await call(CLAIM)).toBe("DUPLICATE");
    expect(await call('order(sku: "a", key: "1")')).toBe("DUPLICATE");
    expect(await call('order(sku: "b", key: "1")')).toBe("IDEMPOTENCY_KEY_MISMATCH");
  });

  test("remember overwrites nothing, and forget leaves running keys alone", async () => {
    const { call, hold, dedupe } = start();
    await call("book(seats: [1])");
    await hold("book(seats: [2])");
    const states = async (command) =>
      (await dedupe[command]("Mutation.book", { seats: [1, 2, 3] })).map(({ state }) => state);
    expect(await states("remember")).toEqual(["kept", "running", "kept"]);
    expect(await call("book(seats: [1])")).toBe(1);
    expect(await states("forget")).toEqual(["kept", "kept"]);
    expect(await states("inspect")).toEqual(["free", "running", "free"]);
  });

  test("an idempotency key is found without its request", async () => {
    const { call, dedupe } = start();
    await call('order(sku: "a", key: "1")');
    expect(await dedupe.forget("Mutation.order", {}, { caller: "ann", idempotencyKey: "1" })).toMatchObject([
      { kind: "idempotency", replayable: true },
    ]);
    expect(await call('order(sku: "b", key: "1")')).toBe(2);
  });
}

describe("on the memory store", () => commands(memoryStore));
describe.skipIf(missing("redis"))("on Redis", () => commands(useRedis().store));

test.each([
  ["claim", {}, {}, '"claim" is not a field with @dedupe. Did you mean "Mutation.claim"?'],
  ["Mutation.claim", { input: {} }, {}, 'argument "input.team" is missing'],
  ["Mutation.claim", { input: { teem: 1 } }, {}, 'argument "input.teem" is unknown. Did you mean "team"?'],
  ["Mutation.claim", { input: { team: 1, plan: "free" } }, {}, 'argument "input.plan" is invalid'],
  ["Mutation.claim", null, {}, "the arguments must be an object"],
  ["Mutation.book", { seats: [1] }, { idempotencyKey: "1" }, "takes no idempotency key"],
  ["Mutation.order", { sku: "a" }, {}, "the caller must be given"],
  ["Mutation.order", {}, { caller: "ann" }, 'argument "sku" is missing'],
])("inspect(%j, %j, %j) says: %s", async (field, args, owner, message) => {
  await expect(guarded(SDL).dedupe.inspect(field, args, owner)).rejects.toThrow(message);
});

test("the commands need an applied schema", async () => {
  await expect(createDedupe({ store: memoryStore() }).forget("Mutation.claim", {})).rejects.toThrow(
    "dedupe.apply",
  );
});
