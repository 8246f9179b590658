// Results that are not finished when the resolver returns: generators, and promises at any depth.
import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { deferred, guarded } from "./harness.js";

const SDL = `
type Order { id: Int  eta: Int  lines: [Order]  parent: Order }
type Payload { order: Order }
type Mutation {
  ids: [Int] @dedupe(onDuplicate: REPLAY, waitMs: 0)
  rows: [[Int!]]! @dedupe(onDuplicate: REPLAY)
  buy: Payload @dedupe(onDuplicate: REPLAY)
}`;

function* counting(fails) {
  yield 1;
  if (fails) throw new Error("failed");
  yield Promise.resolve(2);
}

describe.each([
  ["a generator", counting],
  ["an iterable", (fails) => ({ [Symbol.iterator]: () => counting(fails) })],
  [
    "an async generator",
    async function* (fails) {
      yield* counting(fails);
    },
  ],
])("%s", (_, list) => {
  test("that throws is a failure, and one that ends is replayed", async () => {
    const { call, runs, events } = guarded(SDL, { resolve: () => list(runs.length === 1) });
    expect([await call("ids"), await call("ids"), await call("ids")]).toEqual(["failed", [1, 2], [1, 2]]);
    expect(events("failed", "succeeded", "replayed").map(({ type }) => type)).toEqual([
      "failed",
      "succeeded",
      "replayed",
    ]);
  });

  test("inside a list is run to its end too", async () => {
    const { call, runs } = guarded(SDL, { resolve: () => [list(runs.length === 1)] });
    expect([await call("rows"), await call("rows"), await call("rows")]).toEqual([
      "failed",
      [[1, 2]],
      [[1, 2]],
    ]);
    expect(runs).toHaveLength(2);
  });
});

test("a generator that throws holds its keys until the writes that it started are over", async () => {
  const [write, threw] = [deferred(), deferred()];
  const { call } = guarded(SDL);
  const first = call("ids", {
    *resolve() {
      yield write.promise;
      threw.resolve();
      throw new Error("failed");
    },
  });
  await threw.promise;
  await nextTurn();
  expect(await call("ids")).toBe("DUPLICATE_IN_PROGRESS");
  write.resolve(1);
  expect(await first).toBe("failed");
});

test("the hooks get a collection as the resolver returned it", async () => {
  const codec = { encode: (ids) => ids.size, decode: (size) => [size] };
  const { call } = guarded(SDL, { codec, isFailure: (ids) => !ids.has(7), resolve: () => new Set([7, 8]) });
  expect([await call("ids"), await call("ids")]).toEqual([[7, 8], [2]]);
});

/** A store that answers a turn of the event loop later, as Redis does. Node reports rejections in between. */
function slowStore() {
  const store = memoryStore();
  return new Proxy(store, {
    get(_, name) {
      const member = typeof store[name] === "function" ? store[name].bind(store) : store[name];
      return name === "settle" ? (...args) => nextTurn().then(() => member(...args)) : member;
    },
  });
}

class Entity {
  constructor(members) {
    Object.assign(this, members);
  }
}

class Wrapper extends Entity {
  get eta() {
    return this.values.promised;
  }
}

const late = () => Promise.reject(new Error("No ETA"));

test.each([
  ["an instance", () => new Entity({ eta: late() })],
  ["instances in lists", () => new Entity({ lines: [new Entity({ parent: new Entity({ eta: late() }) })] })],
  ["a Set", () => new Entity({ lines: new Set([new Entity({ eta: late() })]) })],
  ["a promised instance", () => Promise.resolve(new Entity({ eta: late() }))],
  ["an instance's own state", () => new Wrapper({ values: { promised: late() } })],
  ["a hidden member", () => Object.defineProperty({}, "eta", { value: late() })],
  ["an object with no prototype", () => Object.assign(Object.create(null), { eta: late() })],
  [
    "a getter",
    () => ({
      get lines() {
        return [late(), late()];
      },
    }),
  ],
])("a rejected promise in %s is a field's error, and no unhandled rejection", async (_, order) => {
  const unhandled = [];
  const note = (reason) => unhandled.push(reason);
  process.on("unhandledRejection", note);
  onTestFinished(() => void process.off("unhandledRejection", note));
  const { call } = guarded(SDL, { store: slowStore(), resolve: () => ({ order: order() }) });
  expect(await call("buy { order { eta lines { eta parent { eta } } } }")).toBe("No ETA");
  await nextTurn();
  expect(unhandled).toEqual([]);
});

test("the search for promises starts no work, and stays out of an entity's ORM", async () => {
  const touched = [];
  class LazyPromise extends Promise {
    // biome-ignore lint/suspicious/noThenProperty: a promise that starts when it is awaited.
    then() {
      touched.push("subclass");
    }
  }
  const pool = new Proxy({}, { ownKeys: () => touched.push("ORM") && [] });
  const order = new Entity({
    id: 1,
    // biome-ignore lint/suspicious/noThenProperty: as a query builder has.
    lines: { then: () => touched.push("thenable") },
    eta: new LazyPromise(() => {}),
    manager: new Entity({ pool }),
  });
  Object.defineProperty(order, "parent", { enumerable: true, get: () => touched.push("getter") });
  const { call } = guarded(SDL, { resolve: () => ({ order }) });
  expect(await call("buy { order { id } }")).toEqual({ order: { id: 1 } });
  expect(touched).toEqual([]);
});
