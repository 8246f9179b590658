// What every store promises, whatever is behind it.
import { beforeEach, expect, test } from "vitest";
import type { Store } from "../../src/dedupe/stores/store.js";
import { until } from "../support/until.js";
import {
  expire,
  holdOn,
  keep,
  keySet,
  LONG_MS,
  newPrefix,
  release,
  statesOf,
  take,
  untilFree,
  watching,
} from "./holds.js";

/** `connect` gives one process's view of the store with that prefix. */
export function storeSuite(connect: (prefix: string) => Store | Promise<Store>): void {
  let prefix: string;
  let store: Store;
  beforeEach(async () => {
    prefix = newPrefix();
    store = await connect(prefix);
  });
  const recordOf = async (digest: string) => (await store.read(keySet([digest])))[0];

  test("a call takes all of its keys, and others are told whose they are", async () => {
    const { owner } = await take(store, ["a", "b"], { fingerprint: "request" });
    const record = { state: "running", owner, fingerprint: "request", result: undefined };
    expect(await store.acquire(holdOn(["b", "c", "a"]), false)).toMatchObject({
      granted: false,
      records: [record, undefined, record],
    });
  });

  test("a call refused on its second key does not hold its first", async () => {
    await take(store, ["b"]);
    expect(await store.acquire(holdOn(["a", "b"]), true)).toMatchObject({ granted: false });
    expect(await statesOf(store, ["a", "b"])).toEqual(["free", "running"]);
  });

  test("of many calls from two processes, exactly one gets a key", async () => {
    const stores = [store, await connect(prefix)];
    const attempt = async (index: number): Promise<boolean> => {
      const keys = index % 3 ? ["a", "b"] : ["b", "a"];
      const answer = await stores[index % 2]?.acquire(holdOn(keys), false);
      return answer?.granted || (answer?.split === true && attempt(index));
    };
    const granted = await Promise.all(Array.from({ length: 100 }, (_, index) => attempt(index)));
    expect(granted.filter(Boolean)).toHaveLength(1);
  });

  test("a release and an acquire in one turn hand the key over", async () => {
    const first = await take(store, ["a"]);
    const next = holdOn(["a"]);
    const answers = await Promise.all([release(store, first), store.acquire(next, true)]);
    expect(answers).toEqual([true, { granted: true }]);
    expect(await recordOf("a")).toMatchObject({ owner: next.owner });
  });

  test("each key is freed, kept for its window or kept for good, as told", async () => {
    const hold = await take(store, ["a", "b", "c"], { leaseMs: LONG_MS / 4 });
    const retentions = [{ ttlMs: 0 }, { ttlMs: LONG_MS, result: "order" }, { ttlMs: Infinity }];
    expect(await store.settle(hold, retentions)).toBe(true);
    const [a, b, c] = await store.read(hold.keys);
    expect(a).toBeUndefined();
    expect(b).toMatchObject({ state: "kept", owner: hold.owner, result: "order" });
    expect(b?.remainingMs).toBeGreaterThan(LONG_MS / 2);
    expect(b?.remainingMs).toBeLessThanOrEqual(LONG_MS + 1);
    expect(c).toMatchObject({ state: "kept", result: undefined, remainingMs: Infinity });
  });

  test("a kept key is free again after its window", async () => {
    await keep(store, await take(store, ["a"]), 20.5);
    await untilFree(store, ["a"]);
    await until(async () => (await store.acquire(holdOn(["a"]), false)).granted);
    expect(await statesOf(store, ["a"])).toEqual(["running"]);
  });

  test.each([
    ["an empty result", ""],
    ["a result with separators, NUL and emoji", '|r|"\r\n\0{😀}|'],
    ["a result of 1 MiB", "x".repeat(1024 * 1024)],
  ])("a duplicate is handed %s unchanged", async (_, result) => {
    await keep(store, await take(store, ["a"], { fingerprint: "request" }), LONG_MS, result);
    expect(await store.acquire(holdOn(["a"]), false)).toMatchObject({
      records: [{ state: "kept", fingerprint: "request", result }],
    });
  });

  test("a renewal restarts the lease", async () => {
    const hold = await take(store, ["a", "b"], { leaseMs: LONG_MS / 4 });
    expect(await store.renew({ ...hold, leaseMs: LONG_MS })).toBe(true);
    for (const record of await store.read(hold.keys))
      expect(record?.remainingMs).toBeGreaterThan(LONG_MS / 2);
  });

  test("a renewal does not bring an expired lease back", async () => {
    const hold = await take(store, ["a"]);
    await expire(store, hold);
    expect(await store.renew(hold)).toBe(false);
    expect(await statesOf(store, ["a"])).toEqual(["free"]);
  });

  test.each(["running", "kept"])(
    "a stale holder cannot free, renew or overwrite a new owner's %s key",
    async (state) => {
      const stale = await take(store, ["a"]);
      await expire(store, stale);
      const next = await take(store, ["a"]);
      if (state === "kept") await keep(store, next);
      expect(await store.renew({ ...stale, leaseMs: 1 })).toBe(false);
      expect(await release(store, stale)).toBe(false);
      expect(await keep(store, stale, 1, "stale")).toBe(false);
      const record = await recordOf("a");
      expect(record).toMatchObject({ state, owner: next.owner, result: undefined });
      expect(record?.remainingMs).toBeGreaterThan(LONG_MS / 2);
    },
  );

  test("a success is kept where the key is free, although its lease ran out", async () => {
    const stale = await take(store, ["a", "b"]);
    await expire(store, stale);
    const next = await take(store, ["b"]);
    expect(await keep(store, stale)).toBe(false);
    expect(await store.read(stale.keys)).toMatchObject([
      { state: "kept", owner: stale.owner },
      { state: "running", owner: next.owner },
    ]);
  });

  test("an acquire or a keep that runs twice has the same answer", async () => {
    const hold = await take(store, ["a", "b"]);
    await store.acquire(holdOn(["a"]), true);
    expect(await store.acquire(hold, false)).toEqual({ granted: true });
    expect([await store.renew(hold), await store.renew(hold)]).toEqual([true, true]);
    expect([await keep(store, hold), await keep(store, hold)]).toEqual([true, true]);
  });

  test("a release that runs twice leaves the next holder alone", async () => {
    const hold = await take(store, ["a"]);
    await release(store, hold);
    const next = await take(store, ["a"]);
    await release(store, hold);
    expect(await store.renew(next)).toBe(true);
  });

  test("a late acquire, renewal or release does not undo its own call's keep", async () => {
    const hold = await take(store, ["a"]);
    await keep(store, hold, Infinity, "order");
    expect(await store.acquire(hold, true)).toMatchObject({ granted: false });
    expect(await store.renew(hold)).toBe(false);
    await release(store, hold);
    expect(await recordOf("a")).toMatchObject({ state: "kept", result: "order", remainingMs: Infinity });
  });

  test("forget frees kept keys and leaves running ones, also when it runs twice", async () => {
    await keep(store, await take(store, ["kept"]), Infinity);
    await take(store, ["running", "awaited"]);
    await store.acquire(holdOn(["awaited"]), true);
    const keys = keySet(["kept", "running", "awaited", "free"]);
    await store.forget(keys);
    await store.forget(keys);
    expect(await statesOf(store, keys)).toEqual(["free", "running", "running", "free"]);
  });

  test("only a permanent key that the ledger has too is marked as the ledger's", async () => {
    const hold = await take(store, ["a", "b", "c", "d"]);
    const retentions = [
      { ttlMs: Infinity, inLedger: true, result: "order" },
      { ttlMs: LONG_MS, inLedger: true },
      { ttlMs: Infinity },
      { ttlMs: 0, inLedger: true },
    ];
    expect([await store.settle(hold, retentions), await statesOf(store, ["d"])]).toEqual([true, ["free"]]);
    const [a, b, c] = await store.read(hold.keys);
    expect(a).toMatchObject({ state: "kept", inLedger: true, result: "order", remainingMs: Infinity });
    expect([b?.state, b?.inLedger, c?.state, c?.inLedger]).toEqual(["kept", undefined, "kept", undefined]);
    expect(b?.remainingMs).toBeLessThanOrEqual(LONG_MS + 1);
    expect(await store.acquire(holdOn(["a"]), true)).toMatchObject({ records: [{ inLedger: true }] });
  });

  test.each([Infinity, LONG_MS])(
    "a repeated keep for %d ms does not bring back a forgotten key that the ledger had",
    async (ttlMs) => {
      const hold = await take(store, ["a"]);
      const keepAgain = () => store.settle(hold, [{ ttlMs, inLedger: true }]);
      expect([await keepAgain(), await keepAgain()]).toEqual([true, true]);
      await store.forget(hold.keys);
      expect(await keepAgain()).toBe(false);
      expect(await statesOf(store, ["a"])).toEqual(["free"]);
    },
  );

  test("forget with owners frees a key only if that owner keeps it", async () => {
    await keep(store, await take(store, ["a", "b", "c", "d"], { owner: "first" }), Infinity, "order");
    await take(store, ["e"], { owner: "first" });
    const keys = keySet(["a", "b", "c", "d", "e", "f"]);
    await store.forget(keys, ["first", "second", "firs", undefined, "first", "first"]);
    // A quorum answers before its last server has; the plain form waits for all.
    await store.forget(keySet(["unused"]));
    expect(await statesOf(store, keys)).toEqual(["free", "kept", "kept", "kept", "running", "free"]);
  });

  test("a call with 1,001 keys fits behind a nearly full batch", async () => {
    const names = (name: string, length: number) => Array.from({ length }, (_, index) => `${name}${index}`);
    const holds = await Promise.all([take(store, names("a", 511)), take(store, names("b", 1001))]);
    expect(await Promise.all(holds.map((hold) => keep(store, hold)))).toEqual([true, true]);
    expect(await statesOf(store, names("b", 1001))).toEqual(Array(1001).fill("kept"));
  });

  test("a call with no keys is granted", async () => {
    const hold = await take(store, []);
    expect(await keep(store, hold)).toBe(true);
    expect(await store.read(hold.keys)).toEqual([]);
  });

  test("another prefix has its own keys", async () => {
    await take(store, ["a"]);
    expect(await statesOf(await connect(newPrefix()), ["a"])).toEqual(["free"]);
  });

  test.each([
    ["frees", release],
    ["keeps", keep],
  ])("a waiter in another process hears when the holder %s its key", async (_, end) => {
    const hold = await take(store, ["a", "b"]);
    const waiter = await connect(prefix);
    await store.acquire(holdOn(["b"]), true);
    const watch = await watching(waiter, hold.keys, "b");
    await store.renew(hold);
    expect(watch.notices).toBe(0);
    await end(store, hold);
    await until(() => watch.notices > 0);
  });

  test("a watcher that has stopped hears nothing, and the others still do", async () => {
    const hold = await take(store, ["a"]);
    await store.acquire(holdOn(["a"]), true);
    let heardEarly = false;
    store.watch(hold.keys, "a", () => {
      heardEarly = true;
    })();
    const [stopped, listening] = [await watching(store, hold.keys), await watching(store, hold.keys)];
    stopped.stop();
    await release(store, hold);
    await until(() => listening.notices > 0);
    expect([heardEarly, stopped.notices]).toEqual([false, 0]);
  });
}
