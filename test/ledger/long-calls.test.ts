// A healthy call keeps its keys however long it runs, and a repeat is timed from when it arrived.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { deferred, guarded, stall } from "../library/harness.js";
import { newLedger } from "./in-memory.js";

const SDL = `type Mutation {
  load: Json @dedupe(onDuplicate: REPLAY, waitMs: 0)
  keyless(id: ID): Json @dedupe(keys: ["id"])
  brief: Json @dedupe(ttlMs: 50, onDuplicate: REPLAY)
}`;

/** The memory store, with the renewed leases of one on a network. */
const remoteStore = () => Object.defineProperty(memoryStore(), "outlivesProcess", { value: true });

function useFakeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

describe.each([
  ["in memory", memoryStore],
  ["on a network", remoteStore],
])("with no maxRunMs, and a store %s", (_name, store) => {
  function start(options = {}) {
    useFakeClock();
    return guarded(SDL, { store: store(), maxRunMs: undefined, ...options });
  }

  test("a call keeps its keys for as long as it runs", async () => {
    const { call, hold, events } = start();
    const first = await hold("load");
    await vi.advanceTimersByTimeAsync(600_000);

    expect([await call("load"), claimOf(first.info).signal.aborted]).toEqual([
      "DUPLICATE_IN_PROGRESS",
      false,
    ]);
    expect([await first.end("done"), await call("load"), events("leaseLost")]).toEqual(["done", "done", []]);
  });

  test("close waits for a minute", async () => {
    const { dedupe, hold } = start();
    await hold("load");
    const closed = vi.fn();
    void dedupe.close().then(closed);

    await vi.advanceTimersByTimeAsync(59_000);
    expect(closed).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1000);
    expect(closed).toHaveBeenCalled();
  });

  test("a step's signal aborts a minute after the step began", async () => {
    const { hold } = start({ ledger: newLedger() });
    const { info } = await hold("load");
    await vi.advanceTimersByTimeAsync(70_000);
    const [sending, answer] = [deferred(), deferred()];
    const step = claimOf(info).step("charge", ({ signal }) => sending.resolve(signal) ?? answer.promise);
    const signal = await sending.promise;

    await vi.advanceTimersByTimeAsync(59_000);
    expect(signal.aborted).toBe(false);
    await vi.advanceTimersByTimeAsync(1000);
    expect([signal.aborted, claimOf(info).signal.aborted]).toEqual([true, false]);
    answer.resolve("charged");
    await step;
  });

  test("a call that reaches once after the grace is told of maxRunMs, and not to retry", async () => {
    const ledger = newLedger();
    const { hold } = start({ ledger });
    const slow = await hold("load");
    await vi.advanceTimersByTimeAsync(121_000);

    expect(await slow.end(ledger.once(slow.info, () => "written"))).toMatch("Set the maxRunMs option");
  });

  test("but one that has no key, and so no duplicate, commits", async () => {
    const ledger = newLedger();
    const { hold } = start({ ledger });
    const slow = await hold("keyless");
    await vi.advanceTimersByTimeAsync(121_000);

    expect(await slow.end(ledger.once(slow.info, () => "written"))).toBe("written");
  });
});

test("a stalled event loop does not end a lease of the memory store", async () => {
  const { call, hold, events } = guarded(SDL, { leaseMs: 10 });
  const first = await hold("load");
  stall(50);

  expect([await call("load"), await first.end("done"), events("leaseLost")]).toEqual([
    "DUPLICATE_IN_PROGRESS",
    "done",
    [],
  ]);
});

test("repeats whose authorize outlasts the window are replayed, also after waiting for each other", async () => {
  const ledger = newLedger();
  const [gate, committing] = [deferred(), deferred()];
  let writes = 0;
  const { call } = guarded(SDL, {
    ledger,
    authorize: ({ slow }) => slow && gate.promise,
    resolve: (_args, info) => committing.promise.then(() => ledger.once(info, () => ++writes)),
  });
  const answers = [call("brief"), call("brief", { slow: true }), call("brief", { slow: true })];
  committing.resolve();
  await answers[0];
  await sleep(100);
  gate.resolve();

  expect(await Promise.all(answers)).toEqual([1, 1, 1]);
});
