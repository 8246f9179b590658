// Redis fails under running processes. An unhandled rejection would end them, and fail their next call.
import { describe, expect, test } from "vitest";
import { missing } from "../support/programs.js";
import type { RedisServer } from "../support/redis.js";
import { createOrder, newCustomer } from "../support/shop.js";
import { until } from "../support/until.js";
import { DIALECTS, twoServers, twoWorkers } from "./stage.js";

type Action = (redis: RedisServer) => unknown;

const OUTAGES: [name: string, begin: Action, end: Action][] = [
  ["stopped", (redis) => redis.kill(), (redis) => redis.restart()],
  ["frozen", (redis) => redis.freeze(), (redis) => redis.thaw()],
];
const LOSSES: typeof OUTAGES = [
  ["wiped", (redis) => redis.flush(), () => {}],
  ["restarted", (redis) => redis.restart(), () => {}],
];

describe.skipIf(missing("redis")).each(DIALECTS)("in the middle of a call on %s", (dialect) => {
  test.each([...LOSSES, ...OUTAGES])("Redis is %s, and there is one order", async (_name, begin, end) => {
    const rule = "ttlMs: 600000, onDuplicate: REPLAY, onOutage: PROCEED";
    const { a, b, redis, orders } = await twoWorkers(dialect, { rule });
    const first = await a.haltAt("beforeWrite", "tea");
    await begin(redis);
    const order = await b.call("tea").answer();
    first.resume();
    expect(await first.answer()).toEqual(order);
    expect(first.events()).toContainEqual({ type: "replayed", source: "ledger" });

    await end(redis);
    for (const worker of [a, b]) expect(await worker.call("tea").answer()).toEqual(order);
    expect(await orders()).toEqual([order]);
  });
});

describe.skipIf(missing("redis"))("Redis", () => {
  test("has lost the lock by the time the resolver ends, and the caller still gets its result", async () => {
    const { a, b, redis, orders } = await twoWorkers("sqlite", { withLedger: false });
    const call = await a.haltAt("afterCommit", "tea");
    await redis.flush();
    await until(() => call.events().some((event) => event?.type === "leaseLost"));
    call.resume();

    const order = await call.answer();
    expect(await b.call("tea").answer()).toEqual(order);
    expect(await orders()).toEqual([order]);
  });

  test.each(OUTAGES)(
    "is %s: a running call ends, new ones are refused until it is back",
    async (_name, begin, end) => {
      const { a, b, redis, orders } = await twoWorkers("sqlite", { withLedger: false });
      const running = await a.haltAt("afterCommit", "tea");
      await begin(redis);
      running.resume();
      const order = await running.answer();
      for (const worker of [a, b]) {
        expect(await worker.call("coffee").answer()).toEqual({ error: "DEDUPE_UNAVAILABLE" });
      }
      expect(await orders()).toEqual([order]);

      await end(redis);
      // A's keep is retried, so the order is not forgotten.
      await until(async () => (await redis.call<string[]>("KEYS", "*")).length > 0);
      await until(async () => "id" in (await a.call("coffee").answer()));
      await until(async () => "id" in (await b.call("coffee").answer()));
      expect(await b.call("tea").answer()).toEqual(order);
      expect(await orders()).toHaveLength(2);
    },
  );

  test.each(OUTAGES)(
    "is %s: the server proceeds, says degraded, and recovers by itself",
    async (_name, begin, end) => {
      const { a, b, redis, orders } = await twoServers("sqlite");
      const orderFor = await newCustomer(a.url);
      await begin(redis);

      const answers = await Promise.all([a, b, a, b].map(({ url }) => createOrder(url, orderFor("tea"))));
      expect(answers.map(({ data }) => data?.createOrder)).toEqual(Array(4).fill({ id: "1" }));
      expect(await orders()).toEqual([{ id: "1" }]);
      const readiness = await fetch(`${a.origin}/readyz`);
      expect([readiness.status, await readiness.json()]).toMatchObject([200, { status: "degraded" }]);

      await end(redis);
      await until(async () => (await (await fetch(`${a.origin}/readyz`)).text()).includes('"ok"'));
      const keysBefore = await redis.call<string[]>("KEYS", "*");
      let attempts = 0;
      await until(async () => {
        await createOrder(a.url, orderFor(`coffee ${attempts++}`));
        return (await redis.call<string[]>("KEYS", "*")).some((key) => !keysBefore.includes(key));
      });
    },
  );

  test("has a renewal pending when the resolver ends: the window stands, and the process exits", async () => {
    const leaseMs = 6000;
    const { a, redis, orders, ttlsMs } = await twoWorkers("sqlite", { leaseMs, timeoutMs: 600_000 });
    const call = await a.haltAt("beforeWrite", "tea");
    await redis.call("CLIENT", "PAUSE", 60_000, "WRITE");
    await until(async () => (await redis.call("INFO", "clients")).includes("blocked_clients:1"));
    call.resume();
    await until(async () => (await orders()).length === 1);
    await redis.call("CLIENT", "UNPAUSE");

    expect([await call.answer()]).toEqual(await orders());
    expect(call.events()).toEqual([{ type: "succeeded" }]);
    // A timer for the renewal's ten-minute deadline would outlast this test.
    expect(await a.leave()).toBe(0);
    expect(await ttlsMs()).toEqual([expect.toSatisfy((ttlMs) => ttlMs > 10 * leaseMs)]);
  });

  test("has woken a waiting call, and its process exits without dedupe.close", async () => {
    const { a, b, redis } = await twoWorkers("sqlite");
    const first = await a.haltAt("beforeWrite", "tea");
    const waiting = b.call("tea");
    await until(async () => (await redis.call<string[]>("PUBSUB", "CHANNELS")).length > 0);
    first.resume();

    expect(await waiting.answer()).toEqual(await first.answer());
    expect(await b.leave()).toBe(0);
  });
});
