import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { type RedisServer, startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { callsOf, holdOn, keep, LONG_MS, release, storeOn, take, watching } from "./holds.js";

describe.skipIf(missing("redis"))("batching", () => {
  let server: RedisServer;
  beforeAll(async () => {
    server = await startRedis();
  });
  afterAll(() => server.stop());

  const times = <T>(length: number, each: (name: string) => Promise<T>) =>
    Promise.all(Array.from({ length }, (_, index) => each(`key${index}`)));

  test("one turn's operations travel in one script call, and each gets its own answer", async () => {
    const store = storeOn(server.connect());
    const hold = await take(store, ["a"]);
    const calls = await callsOf("evalsha", [server], async () => {
      const answers = await Promise.all([
        store.renew(hold),
        store.acquire(holdOn(["b", "a"]), false),
        keep(store, hold, LONG_MS, "order"),
        store.read(hold.keys),
        store.forget(hold.keys),
        store.acquire(holdOn(["a"]), false),
      ]);
      expect(answers).toMatchObject([
        true,
        { records: [undefined, { state: "running" }] },
        true,
        [{ result: "order" }],
        undefined,
        { granted: true },
      ]);
    });
    expect(calls).toBe(1);
  });

  test("a script call is bounded in operations, keys and bytes", async () => {
    const store = storeOn(server.connect());
    const scriptCalls = (work: () => Promise<unknown>) => callsOf("evalsha", [server], work);
    const wide = (name: string) => Array.from({ length: 1000 }, (_, index) => `${name}-${index}`);
    const large = "x".repeat(1024 * 1024);
    expect(await scriptCalls(() => times(100, (name) => take(store, [name])))).toBe(4);
    expect(await scriptCalls(() => times(10, (name) => take(store, wide(name))))).toBe(10);
    expect(await scriptCalls(() => times(3, (name) => keep(store, holdOn([name]), LONG_MS, large)))).toBe(3);
  });

  test("nothing is published for a key that no one awaits", async () => {
    const store = storeOn(server.connect());
    const hold = await take(store, ["a"]);
    await store.acquire(holdOn(["a"]), false);
    expect(await callsOf("publish", [server], () => release(store, hold))).toBe(0);
  });

  test("a hand-over wakes no one, and the last holder's release does", async () => {
    const store = storeOn(server.connect());
    const [first, next] = [await take(store, ["a"]), holdOn(["a"])];
    await store.acquire(holdOn(["a"]), true);
    const watch = await watching(store, first.keys);
    const handOver = () => Promise.all([release(store, first), store.acquire(next, true)]);
    expect(await callsOf("publish", [server], handOver)).toBe(0);
    await release(store, next);
    await until(() => watch.notices > 0);
  });
});
