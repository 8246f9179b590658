// A holder is paused or killed at an exact point of its call, and another process gets the duplicate.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { readRows } from "../support/database.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { DIALECTS, LEASE_MS, twoWorkers } from "./stage.js";
import type { Worker, WorkerCall } from "./worker.js";

async function pausedBeforeWrite({ child, haltAt }: Worker): Promise<WorkerCall> {
  const call = await haltAt("beforeWrite", "tea");
  child.signal("SIGSTOP");
  return {
    ...call,
    resume() {
      call.resume();
      child.signal("SIGCONT");
    },
  };
}

describe.skipIf(missing("redis")).each(DIALECTS)("with the ledger on %s", (dialect) => {
  test("a holder paused before its write answers with the order of the call that overtook it", async () => {
    const { a, b, orders } = await twoWorkers(dialect);
    const paused = await pausedBeforeWrite(a);
    const order = await b.call("tea").answer();
    paused.resume();

    expect(await paused.answer()).toEqual(order);
    expect(await orders()).toEqual([order]);
    expect(paused.abortedAtWrite()).toBe(true);
    expect(paused.events()).toContainEqual({ type: "replayed", source: "ledger" });
    // The stale holder has neither freed nor overwritten the other's keys.
    const third = a.call("tea");
    expect(await third.answer()).toEqual(order);
    expect(third.events()).toEqual([{ type: "replayed", source: "store" }]);
  });

  test("a holder paused past the other call's whole window still does not write", async () => {
    const rule = "ttlMs: 500, onDuplicate: REPLAY, waitMs: 40000";
    const { a, b, orders, ttlsMs, databaseUrl } = await twoWorkers(dialect, { rule });
    const paused = await pausedBeforeWrite(a);
    const order = await b.call("tea").answer();
    await until(async () => (await ttlsMs()).length === 0);
    // The sweep, which runs every second, must leave the expired row alone.
    await sleep(1500);
    expect(
      await readRows(databaseUrl, `select 1 from dedupe_claims where expires_at < ${Date.now()}`),
    ).toHaveLength(1);
    paused.resume();

    expect(await paused.answer()).toEqual(order);
    expect(await orders()).toEqual([order]);
    // A call that begins after the window is a new order.
    await b.call("tea").answer();
    expect(await orders()).toHaveLength(2);
  });

  test.each([
    ["before its write", "beforeWrite", { type: "succeeded" }],
    ["between its write and its commit", "inTransaction", { type: "succeeded" }],
    ["after its commit, before it tells Redis", "afterCommit", { type: "replayed", source: "ledger" }],
  ] as const)("a holder killed %s blocks a retry for one lease at most", async (_when, point, outcome) => {
    const { a, b, orders, ttlsMs } = await twoWorkers(dialect);
    await a.haltAt(point, "tea");
    await a.child.end("SIGKILL");
    expect(await ttlsMs()).toEqual([expect.toSatisfy((ttlMs) => ttlMs > 0 && ttlMs <= LEASE_MS)]);

    const retry = b.call("tea");
    const order = await retry.answer();
    expect(await orders()).toEqual([order]);
    expect(retry.events()).toEqual([outcome]);
  });
});

describe.skipIf(missing("redis"))("with the lock alone", () => {
  test("a holder paused past its lease does write twice", async () => {
    const { a, b, orders } = await twoWorkers("sqlite", { withLedger: false });
    const paused = await pausedBeforeWrite(a);
    const order = await b.call("tea").answer();
    paused.resume();

    expect(await paused.answer()).not.toEqual(order);
    expect(await orders()).toHaveLength(2);
  });

  test("a holder that runs for three leases stays exclusive, and its keys come free once it is killed", async () => {
    const { a, b, orders } = await twoWorkers("sqlite", { rule: 'keys: ["item"]', withLedger: false });
    await a.haltAt("beforeWrite", "tea");
    const endsAt = performance.now() + 3 * LEASE_MS;
    while (performance.now() < endsAt) {
      expect(await b.call("tea").answer()).toEqual({ error: "DUPLICATE_IN_PROGRESS" });
    }

    await a.child.end("SIGKILL");
    await sleep(LEASE_MS + 100);
    const order = await b.call("tea").answer();
    expect(await orders()).toEqual([order]);
  });

  test("a call that waits longer than a lease for a holder that fails runs with a full lease", async () => {
    const { a, b, orders } = await twoWorkers("sqlite", { withLedger: false });
    const first = await a.haltAt("beforeWrite", "tea");
    const waiting = b.haltAt("beforeWrite", "tea");
    expect(await Promise.race([waiting, sleep(LEASE_MS * 1.5, "still waiting")])).toBe("still waiting");
    first.resume({ fail: true });
    expect(await first.answer()).toEqual({ error: "Told to fail" });

    const second = await waiting;
    const third = a.call("tea");
    await sleep(LEASE_MS);
    second.resume();
    const order = await second.answer();
    expect(second.events()).toEqual([{ type: "succeeded" }]);
    expect(await third.answer()).toEqual(order);
    expect(await orders()).toEqual([order]);
  });

  test("an error is not replayed, and a retry in another process runs at once", async () => {
    const rule = "onDuplicate: REPLAY, waitMs: 0";
    const { a, b, orders } = await twoWorkers("sqlite", { rule, leaseMs: 30_000, withLedger: false });
    const first = await a.haltAt("beforeWrite", "tea");
    first.resume({ fail: true });
    expect(await first.answer()).toEqual({ error: "Told to fail" });

    const order = await b.call("tea").answer();
    expect(await orders()).toEqual([order]);
  });
});

describe.skipIf(missing("redis", "postgres"))("a holder paused inside its PostgreSQL transaction", () => {
  test("holds up only its duplicates, and only until PostgreSQL ends the transaction", async () => {
    const rule = "onDuplicate: REPLAY, waitMs: 2000";
    const { a, b, orders } = await twoWorkers("postgres", { rule, leaseMs: 300 });
    const paused = await a.haltAt("inTransaction", "tea");
    a.child.signal("SIGSTOP");
    const pausedAt = performance.now();

    const duplicate = b.call("tea");
    const other = await b.call("coffee").answer();
    expect(duplicate.answered()).toBe(false);
    expect(await duplicate.answer()).toEqual({ error: "DUPLICATE_IN_PROGRESS" });
    expect(duplicate.events()).toContainEqual({ type: "rejected", source: "ledger" });

    // The bound is 5 s, and this retry waits another 2 s for the row.
    await sleep(pausedAt + 5000 - performance.now());
    const order = await b.call("tea").answer();
    expect(order).toHaveProperty("id");

    paused.resume();
    a.child.signal("SIGCONT");
    expect(await paused.answer()).toHaveProperty("error");
    expect(await a.call("tea").answer()).toEqual(order);
    expect(new Set(await orders())).toEqual(new Set([order, other]));
  });
});
