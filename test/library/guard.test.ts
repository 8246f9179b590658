import { setTimeout as sleep } from "node:timers/promises";
import { GraphQLError } from "graphql";
import { describe, expect, test, vi } from "vitest";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { guarded, useRedis } from "./harness.js";

const SDL = `type Mutation {
  user(name: String, age: Int, sex: String): Json @dedupe(keys: ["name,age", "age,sex"])
  brief(id: Int): Json @dedupe(keys: ["id"], ttlMs: 400)
  update(id: Int): Json @dedupe(keys: ["id"], ttlMs: 0, message: "Someone is editing this.")
  order(sku: String): Json @dedupe
  plain: Json
}`;
const ANN = 'user(name: "Ann", age: 30, sex: "F")';
const fail = () => Promise.reject(new Error("failed"));

function answers(store) {
  const start = (options) => guarded(SDL, { store: store(), ...options });

  test("of many equal calls at once, one reaches the resolver", async () => {
    const { call, runs } = start();
    const results = await Promise.all(Array.from({ length: 200 }, () => call(ANN)));
    expect(runs).toHaveLength(1);
    expect(results.filter((result) => !String(result).startsWith("DUPLICATE"))).toEqual([1]);
  });

  test("a duplicate names the first declared key that collides, and nothing of the other call", async () => {
    const { call, error } = start();
    await call(ANN);
    expect((await error(ANN)).toJSON()).toMatchObject({
      message: "Duplicate user: a call with the same name and age was already made.",
    });
    expect((await error(ANN)).extensions).toEqual({
      code: "DUPLICATE",
      retryable: false,
      key: ["name", "age"],
    });
    expect((await error('user(name: "Bea", age: 30, sex: "F")')).extensions.key).toEqual(["age", "sex"]);
  });

  test("a running key gives a retryable error, and a kept key outranks it", async () => {
    const { call, error, hold } = start();
    await hold(ANN);
    expect((await error(ANN)).extensions).toEqual({
      code: "DUPLICATE_IN_PROGRESS",
      retryable: true,
      retryAfterMs: 250,
      key: ["name", "age"],
    });
    await call('user(name: "Bob", age: 30, sex: "M")');
    expect((await error('user(name: "Ann", age: 30, sex: "M")')).extensions).toMatchObject({
      code: "DUPLICATE",
      key: ["age", "sex"],
    });
  });

  test("a call refused on its second key does not hold its first", async () => {
    const { call } = start();
    await call(ANN);
    expect(await call('user(name: "Bea", age: 30, sex: "F")')).toBe("DUPLICATE");
    expect(await call('user(name: "Bea", age: 30, sex: "X")')).toBe(2);
  });

  test("the window is counted from the success, and then ends", async () => {
    const { call, hold } = start();
    const first = await hold("brief(id: 1)");
    await sleep(500);
    const endedAt = performance.now();
    await first.end("done");
    await until(async () => (await call("brief(id: 1)")) === 2);
    expect(performance.now() - endedAt).toBeGreaterThan(390);
  });

  test("ttlMs 0 is a plain mutex", async () => {
    const { call, error, hold } = start();
    const first = await hold("update(id: 1)");
    expect((await error("update(id: 1)")).message).toBe("Someone is editing this.");
    await first.end("done");
    expect(await call("update(id: 1)")).toBe(2);
  });

  test.each([
    ["rejects", fail, "failed"],
    ["throws", () => JSON.parse(""), "Unexpected end of JSON input"],
    ["returns an Error", () => new Error("failed"), "failed"],
    ["returns what isFailure refuses", () => ({ ok: false }), { ok: false }],
  ])("a resolver that %s keeps its outcome and frees its keys", async (_, resolve, outcome) => {
    const { call, events } = start({ isFailure: (result) => result.ok === false });
    expect(await call(ANN, { resolve })).toEqual(outcome);
    expect(await call(ANN)).toBe(2);
    expect(events("failed", "succeeded").map(({ type }) => type)).toEqual(["failed", "succeeded"]);
  });

  test("keep() holds the keys of a resolver that then fails", async () => {
    const { call } = start();
    const resolve = (_, info) => fail(claimOf(info).keep());
    expect(await call(ANN, { resolve })).toBe("failed");
    expect(await call(ANN)).toBe("DUPLICATE");
  });

  test("a resolver that runs for three leases stays exclusive", async () => {
    const { call, hold, events } = start({ leaseMs: 1000 });
    const first = await hold(ANN);
    for (let check = 0; check < 12; check++) {
      await sleep(250);
      expect(await call(ANN)).toBe("DUPLICATE_IN_PROGRESS");
    }
    expect(await first.end("done")).toBe("done");
    expect(events("leaseLost")).toEqual([]);
  });

  test("at maxRunMs the signal aborts and the lease runs out, and the late holder cannot touch the next one's keys", async () => {
    const { call, hold, events, dedupe } = start({ leaseMs: 1000, maxRunMs: 100 });
    const late = await hold("brief(id: 1)");
    const { signal } = claimOf(late.info);
    await until(() => signal.aborted);
    expect(events("leaseLost")).toMatchObject([{ reason: "maxRunMs" }]);
    await until(async () => (await dedupe.inspect("Mutation.brief", { id: 1 }))[0].state === "free");
    await hold("brief(id: 1)");
    expect(await late.end("stands")).toBe("stands");
    expect(await call("brief(id: 1)")).toBe("DUPLICATE_IN_PROGRESS");
  });
}

describe("on the memory store", () => answers(memoryStore));
describe.skipIf(missing("redis"))("on Redis", () => answers(useRedis().store));

describe("callers", () => {
  test("without keys, the request is private to its caller", async () => {
    const { call } = guarded(SDL);
    const order = (sku, caller) => call(`order(sku: "${sku}")`, { caller });
    expect([await order("a", 7), await order("a", "7"), await order("a", 8), await order("b", 7)]).toEqual([
      1,
      "DUPLICATE",
      2,
      3,
    ]);
  });

  test.each([undefined, null, ""])("the caller %o is a guest, who is refused", async (caller) => {
    const { call, runs } = guarded(SDL);
    expect(await call("order", { caller })).toBe("CALLER_REQUIRED");
    expect(runs).toEqual([]);
  });

  test("the caller may be 0 or come from a promise, but is never an object", async () => {
    const { call } = guarded(SDL);
    expect(await call("order", { caller: 0 })).toBe(1);
    expect(await call("order", { caller: Promise.resolve(0) })).toBe("DUPLICATE");
    expect(await call("order", { caller: { id: 1 } })).toMatch("a caller must be a string or a number");
  });
});

describe("hooks", () => {
  test("onReject can return a value, throw another error, or let the rejection stand", async () => {
    const onReject = vi
      .fn()
      .mockImplementationOnce((error, info) => ({ code: error.extensions.code, field: info.fieldName }))
      .mockRejectedValueOnce(new GraphQLError("Taken", { extensions: { code: "CONFLICT" } }));
    const { call } = guarded(SDL, { onReject });
    await call(ANN);
    expect(await call(ANN)).toEqual({ code: "DUPLICATE", field: "user" });
    expect(await call(ANN)).toBe("CONFLICT");
    expect(await call(ANN)).toBe("DUPLICATE");
  });

  test("a unique violation is the store's DUPLICATE, and goes through onReject", async () => {
    const resolve = (_, info) => Promise.reject(claimOf(info).duplicate(["age", "name"]));
    const { call, events } = guarded(SDL, { resolve, onReject: (error) => error.extensions });
    expect(await call(ANN)).toEqual({ code: "DUPLICATE", retryable: false, key: ["name", "age"] });
    expect(events("rejected", "failed")).toMatchObject([{ type: "rejected", source: "resolver" }]);
  });

  test.each([
    ["throws", () => JSON.parse("")],
    ["is async", fail],
  ])("an isFailure that %s warns, and the write still blocks its duplicate", async (_, isFailure) => {
    const { call, events } = guarded(SDL, { isFailure });
    expect([await call(ANN), await call(ANN)]).toEqual([1, "DUPLICATE"]);
    expect(events("warning")).toMatchObject([{ code: "HOOK_FAILED", field: "Mutation.user" }]);
  });

  test("each call has one outcome event, with its field, context and path", async () => {
    const { execute, events } = guarded(SDL);
    await execute(`mutation { a: ${ANN} b: ${ANN} }`, { requestId: 5 });
    const site = { field: "Mutation.user", context: { requestId: 5 }, waitedMs: 0 };
    expect(events("succeeded", "failed", "replayed", "rejected")).toMatchObject([
      { ...site, type: "succeeded", path: ["a"] },
      {
        ...site,
        type: "rejected",
        path: ["b"],
        code: "DUPLICATE",
        key: ["name", "age"],
        source: "store",
        heldMs: 0,
      },
    ]);
  });

  test.each([() => JSON.parse(""), fail])("a broken onEvent changes no outcome", async (onEvent) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    expect(await guarded(SDL, { onEvent }).call(ANN)).toBe(1);
    await until(() => warn.mock.calls.some(([text]) => text.startsWith("onEvent threw")));
    warn.mockRestore();
  });

  test("claimOf says what is wrong outside a guarded resolver", async () => {
    const resolve = (_, info) => claimOf(info);
    expect(await guarded(SDL, { resolve }).call("plain")).toMatch("Mutation.plain, which is not guarded");
    expect(() => claimOf({})).toThrow("fourth argument");
  });
});

test("a call whose keys are all null runs unguarded, with a claim", async () => {
  const { call } = guarded(SDL, { resolve: (_, info) => claimOf(info).signal.aborted });
  expect([await call("user"), await call("user")]).toEqual([false, false]);
});

test("a list of promises holds its keys until the last one settles", async () => {
  const { call, execute } = guarded("type Mutation { many: [Int] @dedupe(ttlMs: 0)  all: [Int] @dedupe }");
  const nested = () => sleep(20).then(() => call("many"));
  const { errors } = await execute("mutation { many }", {
    resolve: () => [1, nested().then((code) => Promise.reject(code))],
  });
  expect(errors).toMatchObject([
    { path: ["many", 1], message: expect.stringMatching("DUPLICATE_IN_PROGRESS") },
  ]);
  await call("all", { resolve: () => [fail(), fail()] });
  expect(await call("all", { resolve: () => [7] })).toEqual([7]);
});

describe("close", () => {
  test("waits for running calls, and refuses new ones", async () => {
    const { dedupe, call, hold } = guarded(SDL);
    const running = await hold(ANN);
    const closed = vi.fn();
    const closing = dedupe.close().then(closed);
    expect(await call("order")).toBe("DEDUPE_UNAVAILABLE");
    await sleep(20);
    expect(closed).not.toHaveBeenCalled();
    expect(await running.end("done")).toBe("done");
    await closing;
  });

  test("gives up at maxRunMs, and sends waiters away", async () => {
    const { dedupe, call, hold } = guarded("type Mutation { slow: Json @dedupe(waitMs: 600000) }", {
      maxRunMs: 50,
    });
    await hold("slow");
    const waiter = call("slow");
    await dedupe.close();
    expect(await waiter).toBe("DEDUPE_UNAVAILABLE");
  });
});

describe.skipIf(missing("redis"))("while Redis is being told of a success", () => {
  const redis = useRedis();

  test.each([
    ["Box", "{ inner { id } }", () => ({ inner: { id: Promise.reject(new Error("no id")) } })],
    [
      "Box",
      "{ inner { id } }",
      () => ({ inner: Promise.resolve({ id: Promise.reject(new Error("no id")) }) }),
    ],
    ["[Box]", "{ id }", () => [sleep(20, null), Promise.resolve({ id: Promise.reject(new Error("no id")) })]],
  ])("a promise inside a %s may reject, and the process lives", async (type, selection, resolve) => {
    const sdl = `type Box { id: Int  inner: Box } type Mutation { box: ${type} @dedupe }`;
    expect(await guarded(sdl, { store: redis.store(), resolve }).call(`box ${selection}`)).toBe("no id");
  });
});
