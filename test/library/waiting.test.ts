import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { guarded, stall, stopClock, useRedis } from "./harness.js";

const SDL = `type Mutation {
  edit(ids: [Int!], n: Int): Json @dedupe(keys: ["ids[]"], ttlMs: 0, waitMs: 30000)
  book(seat: Int, name: String): Json @dedupe(keys: ["seat"], onDuplicate: REPLAY)
  brief: Json @dedupe(ttlMs: 100, waitMs: 300)
  create(ids: [Int!]): Json @dedupe(keys: ["ids[]"], waitMs: 30000)
}`;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** A resolver that fails if two calls are inside it with one id. */
function exclusive() {
  const busy = new Set();
  return async ({ ids }) => {
    if (ids.some((id) => busy.has(id))) throw new Error("overlap");
    for (const id of ids) busy.add(id);
    await sleep(1);
    for (const id of ids) busy.delete(id);
    return "ran";
  };
}

/** `shared()` returns a way to make the stores of several processes that see the same keys. */
function waits(shared) {
  const start = (options) => guarded(SDL, { store: shared()(), ...options });

  test("waiters run one at a time in the order of arrival, and a newcomer overtakes nobody", async () => {
    const { call, hold, runs } = start({ resolve: exclusive() });
    const first = await hold("edit(ids: [1], n: 0)");
    const early = times(30, (n) => call(`edit(ids: [1], n: ${n + 1})`));
    await sleep(50);
    const ending = first.end();
    const late = [];
    for (let n = 31; n <= 120; n++) {
      late.push(call(`edit(ids: [1], n: ${n})`));
      await sleep(0);
    }
    expect(new Set([...(await early), ...(await Promise.all(late))])).toEqual(new Set(["ran"]));
    await ending;
    expect(runs.map(({ n }) => n)).toEqual([...Array(121).keys()]);
  });

  test("crossed keys in several processes neither overlap nor deadlock", async () => {
    const store = shared();
    const resolve = exclusive();
    const processes = [1, 2, 3].map(() => guarded(SDL, { store: store(), resolve }));
    const orders = ["1, 2", "2, 1", "2, 3", "3, 1", "3"];
    expect(new Set(await times(150, (n) => processes[n % 3].call(`edit(ids: [${orders[n % 5]}])`)))).toEqual(
      new Set(["ran"]),
    );
  });

  test("a call with two keys is not starved by calls that take turns on each", async () => {
    const { call, runs } = start({ resolve: ({ ids }) => sleep(3 + 4 * ids[0], "ran") });
    let answered = false;
    const flood = times(4, async (n) => {
      while (!answered) expect(await call(`edit(ids: [${n % 2}])`)).toBe("ran");
    });
    await until(() => runs.length > 5);
    const before = runs.length;
    expect(await call("edit(ids: [0, 1])").finally(() => (answered = true))).toBe("ran");
    await flood;
    expect(runs.findIndex(({ ids }) => ids.length === 2) - before).toBeLessThan(15);
  });

  test("when the holder succeeds, every waiter learns that it is a duplicate", async () => {
    const { call, hold, events } = start();
    const first = await hold("create(ids: [1])");
    const waiters = times(20, () => call("create(ids: [1])"));
    await sleep(50);
    await first.end("done");
    expect(new Set(await waiters)).toEqual(new Set(["DUPLICATE"]));
    expect(events("rejected")[0].waitedMs).toBeGreaterThan(0);
  });

  test("a kept key is reported at once, although a line waits for another", async () => {
    const { call, hold } = start();
    await call("create(ids: [2])");
    const first = await hold("create(ids: [1])");
    const waiter = call("create(ids: [1])");
    await sleep(50);
    expect(await call("create(ids: [1, 2])")).toBe("DUPLICATE");
    await first.fail();
    expect(await waiter).toBe(3);
  });

  test("after waitMs the answer is DUPLICATE_IN_PROGRESS", async () => {
    const { call, hold, events } = start();
    await hold("brief");
    expect(await call("brief")).toBe("DUPLICATE_IN_PROGRESS");
    expect(events("rejected")[0].waitedMs).toBeGreaterThanOrEqual(300);
  });

  test("B waits longer than a lease, then A fails: B runs, with a full lease", async () => {
    const { hold, dedupe } = start({ leaseMs: 1500 });
    const a = await hold("create(ids: [1])");
    const waiting = hold("create(ids: [1])");
    await sleep(2000);
    await a.fail();
    const b = await waiting;
    expect(claimOf(b.info).signal.aborted).toBe(false);
    expect(await dedupe.inspect("Mutation.create", { ids: [1] })).toMatchObject([{ state: "running" }]);
    expect(await b.end("done")).toBe("done");
  });

  test("a waiter finds a lease that ran out without notice", async () => {
    const store = shared();
    await guarded(SDL, { store: store(), leaseMs: 500, maxRunMs: 1 }).hold("create(ids: [1])");
    expect(await guarded(SDL, { store: store() }).call("create(ids: [1])")).toBe(1);
  });

  test("a waiter that was paused for long does not run, since a whole window may have passed unseen", async () => {
    const store = shared();
    await guarded(SDL, { store: store(), leaseMs: 1000 }).hold("brief");
    const waiter = guarded(SDL, { store: store() }).call("brief");
    await sleep(100);
    stall(1500);
    expect(await waiter).toBe("DUPLICATE_IN_PROGRESS");
  });

  test("the line for one key holds 1,000", async () => {
    const { call, hold } = start();
    const first = await hold("create(ids: [1])");
    const answers = Array.from({ length: 1001 }, () => call("create(ids: [1])"));
    expect(await Promise.race(answers)).toBe("DUPLICATE_IN_PROGRESS");
    await first.end("done");
    expect((await Promise.all(answers)).filter((answer) => answer === "DUPLICATE")).toHaveLength(1000);
  });
}

describe("on the memory store", () => {
  waits(() => {
    const store = memoryStore();
    return () => store;
  });
});

describe.skipIf(missing("redis"))("on Redis", () => {
  const redis = useRedis();
  waits(() => {
    const prefix = randomUUID();
    return () => redis.store({ prefix });
  });

  test.each([2, 4])("a process kept busy by %i clients does not starve another", async (clients) => {
    const prefix = randomUUID();
    const [busy, other] = [1, 2].map(() =>
      guarded(SDL, { store: redis.store({ prefix }), resolve: () => sleep(5, "ran") }),
    );
    let served = false;
    const flood = times(clients, async () => {
      while (!served) expect(await busy.call("edit(ids: [1])")).toBe("ran");
    });
    await until(() => busy.runs.length > 5);
    for (let turn = 0; turn < 10; turn++) {
      const before = busy.runs.length;
      await until(() => busy.runs.length > before + 2);
      expect(await other.call("edit(ids: [1])")).toBe("ran");
    }
    served = true;
    await flood;
    expect(busy.runs.length).toBeLessThan(1000);
  });

  test("many waiters for a key make one subscription, which ends with the last of them", async () => {
    const prefix = randomUUID();
    const channels = () => redis.server.call("PUBSUB", "CHANNELS", `${prefix}*`);
    const first = await guarded(SDL, { store: redis.store({ prefix }) }).hold("create(ids: [1])");
    const { call } = guarded(SDL, { store: redis.store({ prefix }) });
    const waiters = times(50, () => call("create(ids: [1])"));
    const channel = await until(async () => (await channels())[0]);
    expect(await redis.server.call("PUBSUB", "NUMSUB", channel)).toEqual([channel, 1]);
    await first.end("done");
    await waiters;
    await until(async () => (await channels()).length === 0);
  });
});

describe("a key that was granted moments ago", () => {
  /** A holder and a waiter in one process, on a clock that only the test moves. */
  async function queued(held, awaited) {
    const { advance } = stopClock();
    const store = memoryStore();
    const field = guarded(SDL, { store });
    const first = await field.hold(held);
    const waiter = field.call(awaited);
    await sleep(10);
    return { ...field, store, first, waiter, advance, elsewhere: guarded(SDL, { store }) };
  }

  test("passes to the next waiter without the store, and is settled by that one", async () => {
    const { store, first, waiter, elsewhere } = await queued("create(ids: [1])", "create(ids: [1])");
    const acquire = vi.spyOn(store, "acquire");
    await first.fail();
    expect(await waiter).toBe(2);
    expect(acquire).not.toHaveBeenCalled();
    expect(await elsewhere.call("create(ids: [1])")).toBe("DUPLICATE");
  });

  test("is not passed on by a success that keeps it", async () => {
    const { first, waiter } = await queued("create(ids: [1])", "create(ids: [1])");
    await first.end("done");
    expect(await waiter).toBe("DUPLICATE");
  });

  test("is asked for anew once it is no longer fresh", async () => {
    const { store, first, waiter, advance } = await queued("create(ids: [1])", "create(ids: [1])");
    const acquire = vi.spyOn(store, "acquire");
    advance(100);
    await first.fail();
    expect(await waiter).toBe(2);
    expect(acquire).toHaveBeenCalled();
  });

  test("does not put one request's result under another's fingerprint", async () => {
    const [ann, bob] = ['book(seat: 1, name: "Ann")', 'book(seat: 1, name: "Bob")'];
    const { first, waiter, call } = await queued(ann, bob);
    await first.fail();
    expect([await waiter, await call(bob), await call(ann)]).toEqual([2, 2, "DUPLICATE"]);
  });

  test.each([
    ["1", "1, 2", "DUPLICATE"],
    ["1, 2", "1", 1],
  ])("as one of [%s] does not stand in for [%s]", async (held, awaited, secondKey) => {
    const { store, first, waiter, elsewhere } = await queued(
      `create(ids: [${held}])`,
      `create(ids: [${awaited}])`,
    );
    const acquire = vi.spyOn(store, "acquire");
    await first.fail();
    expect(await waiter).toBe(2);
    expect(acquire).toHaveBeenCalled();
    expect(await elsewhere.call("create(ids: [2])")).toBe(secondKey);
  });
});

test("a call that proceeds because its look at the keys failed still has its success kept", async () => {
  const store = memoryStore();
  const sdl =
    'type Mutation { go(ids: [Int!]): Json @dedupe(keys: ["ids[]"], waitMs: 30000, onOutage: PROCEED) }';
  const { call, hold } = guarded(sdl, { store });
  const first = await hold("go(ids: [1])");
  const waiter = call("go(ids: [1])");
  await sleep(10);
  vi.spyOn(store, "read").mockRejectedValueOnce(new Error("out"));
  expect([await call("go(ids: [1, 2])"), await call("go(ids: [2])")]).toEqual([2, "DUPLICATE"]);
  await first.end("done");
  await waiter;
});
