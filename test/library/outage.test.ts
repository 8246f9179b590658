import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { claimOf } from "../../src/dedupe/index.js";
import { quorumStore, redisStore } from "../../src/dedupe/redis.js";
import { missing } from "../support/programs.js";
import { startQuorum } from "../support/quorum.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { guarded, stall } from "./harness.js";

const SDL = `type Mutation {
  strict(id: Int = 1): Json @dedupe(keys: ["id"])
  lenient(id: Int = 1): Json @dedupe(keys: ["id"], onOutage: PROCEED)
}`;

async function start(options) {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const client = redis.connect({ retryStrategy: () => 20 });
  await client.ping();
  const field = guarded(SDL, { store: redisStore(client, { timeoutMs: 500 }), ...options });
  const state = async () => (await field.dedupe.inspect("Mutation.strict", {}))[0].state;
  return { redis, state, ...field };
}

describe.skipIf(missing("redis"))("when Redis fails", () => {
  test.each([
    ["stopped", (redis) => redis.kill(), (redis) => redis.restart()],
    ["frozen", (redis) => redis.freeze(), (redis) => redis.thaw()],
  ])("%s: calls are refused or proceed, and the guard recovers by itself", async (_, breakIt, mend) => {
    const { redis, call, error, events } = await start();
    await breakIt(redis);
    expect((await error("strict")).extensions).toEqual({
      code: "DEDUPE_UNAVAILABLE",
      retryable: true,
      retryAfterMs: 1000,
    });
    expect(await call("lenient")).toBe(1);
    expect(events("proceeded")).toMatchObject([{ field: "Mutation.lenient" }]);
    await mend(redis);
    await until(async () => (await call("strict")) === 2);
    expect(await call("strict")).toBe("DUPLICATE");
  });

  test("full: a success that cannot be kept holds on to its lease until it can", async () => {
    const { redis, call, hold, state } = await start({ leaseMs: 900 });
    const running = await hold("strict");
    await redis.call("CONFIG", "SET", "maxmemory", "1");
    await running.end("done");
    await sleep(1800);
    expect(await state()).toBe("running");
    await redis.call("CONFIG", "SET", "maxmemory", "0");
    await until(async () => (await state()) === "kept");
    expect(await call("strict")).toBe("DUPLICATE");
  });

  test("wiped in mid-call: the signal aborts, the caller gets its result, and the keys are kept", async () => {
    const { redis, call, hold, events } = await start({ leaseMs: 1500 });
    const running = await hold("strict");
    const { signal } = claimOf(running.info);
    await redis.flush();
    await until(() => signal.aborted);
    expect(await running.end("done")).toBe("done");
    expect(events("leaseLost")).toMatchObject([{ reason: "gone" }]);
    expect(await call("strict")).toBe("DUPLICATE");
  });

  test("a keep that fails changes no outcome, and is retried until it lands", async () => {
    const { redis, hold, events, state } = await start();
    const running = await hold("strict");
    await redis.call("ACL", "SETUSER", "default", "-evalsha");
    expect(await running.end("done")).toBe("done");
    expect(events("storeError")).toMatchObject([{ operation: "keep" }]);
    await redis.call("ACL", "SETUSER", "default", "+evalsha");
    await until(async () => (await state()) === "kept");
  });

  test("a release that fails does not replace the resolver's error", async () => {
    const { redis, hold, events } = await start();
    const running = await hold("strict");
    await redis.kill();
    expect(await running.fail()).toBe("failed");
    expect(events("storeError")).toMatchObject([{ operation: "release" }]);
  });

  test("renewal recovers from an outage shorter than the lease", async () => {
    const { redis, hold, events, state } = await start({ leaseMs: 4000 });
    const running = await hold("strict");
    await redis.call("ACL", "SETUSER", "default", "-evalsha");
    await until(() => events("storeError").length > 0);
    await redis.call("ACL", "SETUSER", "default", "+evalsha");
    await sleep(3500);
    expect(await state()).toBe("running");
    expect(claimOf(running.info).signal.aborted).toBe(false);
  });

  test("an outage longer than the lease aborts the signal", async () => {
    const { redis, hold, events } = await start({ leaseMs: 1000 });
    const { signal } = claimOf((await hold("strict")).info);
    redis.freeze();
    await until(() => signal.aborted);
    expect(events("leaseLost")).toMatchObject([{ reason: "expired" }]);
  });

  test("a holder that was paused past its lease sees it at once", async () => {
    const { hold } = await start({ leaseMs: 500 });
    const { info } = await hold("strict");
    stall(600);
    expect(claimOf(info).signal.aborted).toBe(true);
  });

  test("a grant that arrives after its lease is not used", async () => {
    const { redis, call } = await start({ leaseMs: 300 });
    await call("strict(id: 0)");
    redis.freeze();
    const answer = call("strict", { resolve: (_, info) => claimOf(info).signal.aborted });
    await new Promise((resolve) => process.nextTick(() => setImmediate(() => setImmediate(resolve))));
    redis.thaw();
    stall(400);
    expect(await answer).toBe(false);
  });

  test("a resolver that ends during a renewal keeps its whole window", async () => {
    const { redis, hold, events, dedupe } = await start({ leaseMs: 3000 });
    const running = await hold("strict");
    await sleep(850);
    redis.freeze();
    await sleep(250);
    const answer = running.end("done");
    await sleep(20);
    redis.thaw();
    expect(await answer).toBe("done");
    await sleep(1200);
    expect((await dedupe.inspect("Mutation.strict", {}))[0].remainingMs).toBeGreaterThan(3000);
    expect(events("leaseLost")).toEqual([]);
  });

  test("on a quorum with a dead server, a race between processes has exactly one winner", async () => {
    const quorum = await startQuorum(5);
    onTestFinished(() => quorum.stop());
    const rotated = (by) => [...quorum.nodes.slice(by), ...quorum.nodes.slice(0, by)];
    const processes = [0, 2, 3].map((by) =>
      guarded(SDL, {
        store: quorumStore(rotated(by).map((node) => redisStore(node.connect(), { timeoutMs: 5000 }))),
      }),
    );
    await quorum.nodes[4].kill();
    for (let id = 0; id < 30; id++) {
      const answers = await Promise.all(processes.map(({ call }) => call(`strict(id: ${id})`)));
      expect(answers.filter((answer) => typeof answer === "number")).toHaveLength(1);
    }
  });
});
