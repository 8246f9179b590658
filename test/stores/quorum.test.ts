import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { quorumStore } from "../../src/dedupe/stores/quorum.js";
import type { RedisStoreOptions } from "../../src/dedupe/stores/redis/redis-store.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import { missing } from "../support/programs.js";
import { type RedisQuorum, startQuorum } from "../support/quorum.js";
import type { RedisServer } from "../support/redis.js";
import { until } from "../support/until.js";
import {
  callsOf,
  holdOn,
  keep,
  keySet,
  LONG_MS,
  owned,
  release,
  statesOf,
  storeOn,
  take,
  untilFree,
  watching,
} from "./holds.js";
import { storeSuite } from "./suite.js";

type Three<T> = [T, T, T];

async function membersOn(servers: RedisServer[], options: RedisStoreOptions = {}): Promise<Store[]> {
  const members = servers.map((server) => storeOn(server.connect(), options));
  await Promise.all(members.map((member) => untilFree(member, ["unused"])));
  return members;
}

describe.skipIf(missing("redis")).each([3, 5])("a quorum of %i", (size) => {
  let quorum: RedisQuorum;
  beforeAll(async () => {
    quorum = await startQuorum(size);
  });
  afterAll(() => quorum.stop());

  storeSuite(async (prefix) => quorumStore(await membersOn(quorum.nodes, { prefix })));
});

describe.skipIf(missing("redis"))("a quorum in trouble", () => {
  afterEach(() => void vi.useRealTimers());

  /** Unless a test sets a deadline, an operation that waits for a frozen server outlasts the test. */
  async function started(size = 3, options?: RedisStoreOptions) {
    const { nodes } = await owned(startQuorum(size));
    const members = await membersOn(nodes, options);
    return {
      servers: nodes as Three<RedisServer>,
      members: members as Three<Store>,
      store: quorumStore(members),
    };
  }

  test.each([
    [3, "freeze"],
    [3, "kill"],
    [5, "freeze"],
  ] as const)("of %i servers, a minority's %s makes no operation wait for a timer", async (size, fault) => {
    const { servers, store } = await started(size);
    for (const server of servers.slice(0, size >> 1)) await server[fault]();
    vi.useFakeTimers({ toFake: ["setTimeout"] });

    const hold = await take(store, ["a"]);
    expect(await store.acquire(holdOn(["a"]), true)).toMatchObject({ granted: false, split: false });
    expect(await statesOf(store, ["a", "b"])).toEqual(["running", "free"]);
    expect(await store.renew(hold)).toBe(true);
    let notice = () => {};
    const heard = () => new Promise<void>((resolve) => (notice = resolve));
    store.watch(hold.keys, "a", () => notice());
    await heard();
    expect(await Promise.all([heard(), release(store, hold)])).toEqual([undefined, true]);
    expect(await release(store, hold)).toBe(false);
    expect(await keep(store, await take(store, ["a"]))).toBe(true);
  });

  test("without a majority nothing is granted, and the minority's grant is given back", async () => {
    const { servers, members, store } = await started(3, { timeoutMs: 500 });
    await Promise.all([servers[1].kill(), servers[2].kill()]);
    await expect(take(store, ["a"])).rejects.toThrow("No majority of the Redis servers answered.");
    await untilFree(members[0], ["a"]);
  });

  test("a lock outlives one server's data, and is lost with a majority's", async () => {
    const { servers, store } = await started();
    const hold = await take(store, ["a"]);
    await store.forget(keySet(["unused"]));
    await servers[0].flush();
    expect(await store.renew(hold)).toBe(true);
    expect(await store.acquire(holdOn(["a"]), false)).toMatchObject({ granted: false });
    await servers[1].flush();
    expect(await store.renew(hold)).toBe(false);
  });

  test("a kept key outlives a minority's data, even if the emptied server answers first", async () => {
    const { servers, members, store } = await started();
    await keep(store, await take(store, ["a"]), LONG_MS, "order");
    await until(async () => (await statesOf(members[0], ["a"]))[0] === "kept");
    await servers[0].flush();
    for (const server of servers.slice(1)) server.freeze();
    const answer = store.acquire(holdOn(["a"]), false);
    await members[0].read(keySet(["a"]));
    servers[1].thaw();
    expect(await answer).toMatchObject({ granted: false, records: [{ state: "kept", result: "order" }] });
  });

  test("a key that only a minority has is lost if a majority answers without it", async () => {
    const { servers, members, store } = await started();
    await keep(members[0], await take(members[0], ["a"]));
    servers[0].freeze();
    expect(await store.acquire(holdOn(["a"]), false)).toMatchObject({ granted: true });
  });

  test("a kept record on one of the servers that answer wins, with its result", async () => {
    const { servers, members, store } = await started();
    await take(members[0], ["a"]);
    await keep(members[1], holdOn(["a", "b"]), LONG_MS, "order");
    servers[2].freeze();
    const kept = { state: "kept", result: "order" };
    for (const key of ["a", "b"]) {
      expect(await store.acquire(holdOn([key]), false)).toMatchObject({ records: [kept], split: false });
    }
    await untilFree(members[0], ["b"]);
    expect(await store.read(keySet(["a", "b"]))).toMatchObject([kept, kept]);
  });

  test("a split vote says so and gives its grants back, also one that comes late", async () => {
    const { servers, members, store } = await started();
    await take(members[0], ["a"]);
    await take(members[1], ["a"]);
    const writes = await callsOf("set", [servers[2]], async () => {
      servers[2].freeze();
      expect(await store.acquire(holdOn(["a"]), false)).toMatchObject({ granted: false, split: true });
      servers[2].thaw();
      await untilFree(members[2], ["a"]);
    });
    expect(writes).toBe(1);
  });

  test("a refusal names the majority's holder, not what a lost vote left", async () => {
    const { servers, members, store } = await started();
    await take(members[0], ["a"]);
    const hold = await take(store, ["a"]);
    for (const server of servers.slice(1)) server.freeze();
    const answer = store.acquire(holdOn(["a"]), false);
    // So that the minority is heard first.
    await members[0].read(hold.keys);
    vi.useFakeTimers({ toFake: ["setTimeout"] });
    for (const server of servers.slice(1)) server.thaw();
    expect(await answer).toMatchObject({ records: [{ owner: hold.owner }] });
  });

  test("what a lost vote left on a minority does not read as a holder", async () => {
    const { members, store } = await started();
    await take(members[0], ["a"]);
    await untilFree(store, ["a"]);
  });

  test("a keep that a majority may lack fails, and succeeds when it is tried again", async () => {
    const { servers, members, store } = await started();
    const [hold, rival] = [holdOn(["a"]), await take(members[2], ["a"])];
    await Promise.all([members[0].acquire(hold, false), members[1].acquire(hold, false)]);
    servers[1].freeze();
    await expect(keep(store, hold)).rejects.toThrow("Too few Redis servers confirmed");
    await release(members[2], rival);
    await until(() => keep(store, hold));
    expect(await statesOf(members[2], ["a"])).toEqual(["kept"]);
  });

  test("waiters are not woken by one another's lost votes", async () => {
    const { members, store } = await started();
    const hold = holdOn(["a"]);
    await Promise.all([members[0].acquire(hold, false), members[1].acquire(hold, false)]);
    const watch = await watching(store, hold.keys);
    const [, , spare] = await Promise.all(members.map((member) => watching(member, hold.keys)));
    for (let round = 1; round <= 5; round++) {
      const loser = await take(members[2], ["a"]);
      await members[2].acquire(holdOn(["a"]), true);
      await release(members[2], loser);
      await until(() => spare?.notices === round);
    }
    // The last server's notice that listening has begun may count towards one.
    expect(watch.notices).toBeLessThanOrEqual(1);
  });

  test("subscriptions do not pile up on a silent server", async () => {
    const { servers, members, store } = await started(3, { timeoutMs: 500 });
    const subscriptions = await callsOf("subscribe", [servers[0]], async () => {
      servers[0].freeze();
      await expect(statesOf(members[0], ["a"])).rejects.toThrow();
      for (const key of ["a", "b", "c"]) store.watch(keySet([key]), key, () => {})();
      servers[0].thaw();
      await untilFree(members[0], ["a"]);
      await watching(members[0], keySet(["last"]));
    });
    expect(subscriptions).toBe(1);
  });

  test("a record that defers to the ledger does not hide another owner's kept one", async () => {
    const { servers, members, store } = await started();
    const stale = await take(members[0], ["a"]);
    await members[0].settle(stale, [{ ttlMs: Infinity, inLedger: true, result: "cancelled" }]);
    const next = await take(members[1], ["a"]);
    await keep(members[1], next);
    servers[2].freeze();
    expect(await store.read(next.keys)).toMatchObject([{ owner: next.owner, inLedger: undefined }]);
  });

  test("forget with owners needs only a majority, and reaches the rest when they answer", async () => {
    const { servers, members, store } = await started();
    const hold = await take(store, ["a"]);
    await keep(store, hold);
    servers[0].freeze();
    await store.forget(hold.keys, [hold.owner]);
    expect(await statesOf(store, ["a"])).toEqual(["free"]);
    servers[0].thaw();
    await untilFree(members[0], ["a"]);
  });

  test("forget needs every server", async () => {
    const { servers, members, store } = await started(3, { timeoutMs: 500 });
    await until(() => keep(members[0], { ...holdOn(["a"]), owner: "first" }));
    servers[0].freeze();
    await expect(store.forget(keySet(["a"]))).rejects.toThrow("did not answer");
    servers[0].thaw();
    await until(() => store.forget(keySet(["a"])).then(() => true));
    expect(await until(() => statesOf(members[0], ["a"]))).toEqual(["free"]);
  });
});
