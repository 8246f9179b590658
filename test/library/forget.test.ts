// The races of `forget`, each lined up at one operation of the store. test/simulation tries all the others.
import { expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { newLedger } from "../ledger/in-memory.js";
import { deferred, guarded } from "./harness.js";

const SDL = `type Mutation {
  book(seats: [Int!]!): Json @dedupe(keys: ["seats[]"], permanent: true)
  hold(seats: [Int!]!): Json @dedupe(keys: ["seats[]"], ttlMs: 600000)
}`;

/** A memory store whose next `read` calls `between` after it has read, and before it answers. */
function interruptedStore() {
  const store = memoryStore();
  const read = store.read.bind(store);
  const afterNextRead = (between) => {
    store.read = async (keys) => {
      store.read = read;
      const records = await read(keys);
      await between();
      return records;
    };
  };
  return { store, afterNextRead };
}

/** A memory store whose first keep lands with its reply lost. The retry waits for `letRetryLand`. */
function storeThatLosesAReply() {
  const store = memoryStore();
  const settle = store.settle.bind(store);
  const [allowed, landed] = [deferred(), deferred()];
  store.settle = async (...keep) => {
    await settle(...keep);
    store.settle = async (...retry) => {
      store.settle = settle;
      await allowed.promise;
      const held = await settle(...retry);
      landed.resolve(undefined);
      return held;
    };
    throw new Error("The reply was lost.");
  };
  const letRetryLand = () => {
    allowed.resolve(undefined);
    return landed.promise;
  };
  return { store, letRetryLand };
}

test("a key that is kept while forget runs is not listed, and stays kept", async () => {
  const { store, afterNextRead } = interruptedStore();
  const { call, hold, dedupe } = guarded(SDL, { store });
  const booking = await hold("book(seats: [1])");
  afterNextRead(() => booking.end("booked"));

  expect(await dedupe.forget("Mutation.book", { seats: [1] })).toEqual([]);
  expect(await call("book(seats: [1])")).toBe("DUPLICATE");
});

test("of two keys, forget frees only the one that it lists", async () => {
  const { store, afterNextRead } = interruptedStore();
  const { call, dedupe } = guarded(SDL, { store });
  await call("book(seats: [1])");
  const [first] = await dedupe.inspect("Mutation.book", { seats: [1] });
  afterNextRead(() => call("book(seats: [2])"));

  expect(await dedupe.forget("Mutation.book", { seats: [1, 2] })).toEqual([first]);
  expect([await call("book(seats: [1])"), await call("book(seats: [2])")]).toEqual([3, "DUPLICATE"]);
});

// better-sqlite3 is built for one Node only.
test.skipIf(process.env.TEST_ON_OTHER_NODE).each(["book", "hold"])(
  "with the ledger, a retried keep of %s brings no forgotten key back",
  async (field) => {
    const { store, letRetryLand } = storeThatLosesAReply();
    const ledger = newLedger();
    const resolve = (_args, info) => ledger.once(info, () => "written");
    const { call, dedupe, runs } = guarded(SDL, { store, ledger, resolve });
    await call(`${field}(seats: [1])`);
    const [{ digest }] = await dedupe.forget(`Mutation.${field}`, { seats: [1] });
    await letRetryLand();

    expect(await store.read({ digests: [digest], shard: () => "" })).toEqual([undefined]);
    expect(await call(`${field}(seats: [1])`)).toBe("written");
    expect(runs).toHaveLength(2);
  },
);

test("with no ledger it does, as the known limits say, and a second forget frees the key for good", async () => {
  const { store, letRetryLand } = storeThatLosesAReply();
  const { call, dedupe, events } = guarded(SDL, { store });
  await call("book(seats: [1])");
  await dedupe.forget("Mutation.book", { seats: [1] });
  await letRetryLand();

  expect(events("storeError")).toMatchObject([{ operation: "keep" }]);
  expect(await dedupe.forget("Mutation.book", { seats: [1] })).toMatchObject([{ state: "kept" }]);
  expect(await call("book(seats: [1])")).toBe(2);
});
