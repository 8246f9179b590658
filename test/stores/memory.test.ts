import { afterEach, describe, expect, test, vi } from "vitest";
import { ExpiringMap } from "../../src/dedupe/stores/expiring-map.js";
import { memoryStore } from "../../src/dedupe/stores/memory.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import { expire, holdOn, keep, LONG_MS, opened, release, statesOf, take } from "./holds.js";
import { storeSuite } from "./suite.js";

describe("the memory store", () => {
  const stores = new Map<string, Store>();
  storeSuite((prefix) => stores.set(prefix, stores.get(prefix) ?? memoryStore()).get(prefix) as Store);
});

describe("a full memory store", () => {
  async function full() {
    const store = memoryStore({ maxBytes: 1000 });
    return { store, holds: [await take(store, ["a"]), await take(store, ["b"])] as const };
  }

  test("refuses new keys, evicts none, and still knows its duplicates", async () => {
    const { store } = await full();
    await expect(take(store, ["c"])).rejects.toThrow("The memory store is full");
    expect(await statesOf(store, ["a", "b", "c"])).toEqual(["running", "running", "free"]);
    expect(await store.acquire(holdOn(["a"]), false)).toMatchObject({ granted: false });
  });

  test("keeps a running call's result, and counts it", async () => {
    const { store, holds } = await full();
    expect(await keep(store, holds[0], LONG_MS, "x".repeat(1000))).toBe(true);
    await release(store, holds[1]);
    await expect(take(store, ["c"])).rejects.toThrow("full");
  });

  test.each([
    ["is released", release],
    ["expires", expire],
  ])("has room as soon as a key %s", async (_, end) => {
    const { store, holds } = await full();
    await end(store, holds[0]);
    expect(await store.acquire(holdOn(["c"]), false)).toEqual({ granted: true });
  });
});

test("the memory store warns once at 80% of maxBytes, and again only after it has had room", async () => {
  const codes: string[] = [];
  const store = opened(memoryStore({ maxBytes: 4000 }), (code) => codes.push(code));
  const seven = await take(store, [..."abcdefg"]);
  expect(codes).toEqual([]);
  await release(store, await take(store, ["h"]));
  const eighth = await take(store, ["h"]);
  expect(codes).toEqual(["MEMORY_STORE_NEARLY_FULL"]);
  await release(store, seven);
  await keep(store, eighth, LONG_MS, "x".repeat(1400));
  expect(codes).toHaveLength(2);
});

test.each([
  [{ maxBytes: "1mb" }, "maxBytes must be a whole number from 400"],
  [{ maxBytes: 256 }, "maxBytes must be a whole number from 400"],
  [{ maxByte: 1000 }, 'unknown option "maxByte". Did you mean "maxBytes"?'],
  [1000, "the options must be an object."],
])("memoryStore refuses the options %j", (options, message) => {
  expect(() => memoryStore(options as never)).toThrow(`memoryStore: ${message}`);
});

describe("expiry in memory", () => {
  afterEach(() => void vi.useRealTimers());

  test("drops expired records that no one asks for, and then stops its timer", () => {
    vi.useFakeTimers();
    const map = new ExpiringMap();
    const put = (key: string, ttlMs: number, bytes: number) =>
      map.set(key, { expiresAt: performance.now() + ttlMs, bytes });
    put("short", 500, 1);
    put("renewed", 500, 10);
    put("renewed", 60_000, 10);
    put("permanent", Infinity, 100);
    vi.advanceTimersByTime(2000);
    expect(map.bytes).toBe(110);
    vi.advanceTimersByTime(60_000);
    expect([map.bytes, vi.getTimerCount()]).toEqual([100, 0]);
  });

  test("does not keep the process alive", async () => {
    const timers = () => process.getActiveResourcesInfo().filter((name) => name === "Timeout").length;
    const before = timers();
    await take(memoryStore(), ["a"]);
    expect(timers()).toBe(before);
  });
});
