import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LOOPBACK } from "../support/ports.js";
import { missing } from "../support/programs.js";
import { isSyncedReplica, type RedisServer, startRedis } from "../support/redis.js";
import { type RedisSentinel, startSentinel } from "../support/sentinel.js";
import { until } from "../support/until.js";
import { documentedAcl } from "./acl.js";
import {
  atOnce,
  holdOn,
  keep,
  newPrefix,
  owned,
  ready,
  statesOf,
  storeOn,
  take,
  untilFree,
} from "./holds.js";
import { storeSuite } from "./suite.js";

describe.skipIf(missing("redis"))("Sentinel", () => {
  let sentinel: RedisSentinel;
  beforeAll(async () => {
    sentinel = await startSentinel({ downAfterMs: 60_000 });
  });
  afterAll(() => sentinel.stop());

  describe.each([0, 2])("with minReplicas %i", (minReplicas) => {
    storeSuite((prefix) => storeOn(sentinel.connect(), { prefix, minReplicas }));
  });

  test("a client with no failover detector gets a warning", () => {
    const codes: string[] = [];
    storeOn(sentinel.connect(), {}, (code) => codes.push(code));
    expect(codes).toEqual([]);
    storeOn(sentinel.connect({ failoverDetector: false }), {}, (code) => codes.push(code));
    expect(codes).toEqual(["REDIS_SLOW_FAILOVER"]);
  });
});

describe.skipIf(missing("redis"))("a Sentinel failover", () => {
  test.each(["kill", "freeze"] as const)(
    "after the master's %s, a confirmed lock is on its successor",
    async (fault) => {
      const sentinel = await owned(startSentinel());
      const [client, prefix] = [sentinel.connect(), newPrefix()];
      const store = storeOn(client, { prefix, timeoutMs: 1000, minReplicas: 1 });
      await until(() => take(store, [crypto.randomUUID()]));
      const hold = await take(storeOn(client, { prefix, minReplicas: 2 }), ["a"]);

      await (await sentinel.master())[fault]();
      await until(() => take(store, [crypto.randomUUID()]), { timeoutMs: 45_000 });
      expect(await until(() => store.acquire(holdOn(["a"]), false))).toMatchObject({
        records: [{ owner: hold.owner }],
      });
    },
  );

  test("a client left on a demoted master asks the sentinels again", async () => {
    const sentinel = await owned(startSentinel({ downAfterMs: 60_000 }));
    const client = sentinel.connect({ failoverDetector: false });
    const store = storeOn(client);
    await untilFree(store, ["a"]);
    const [master, successor] = sentinel.nodes;
    await successor?.call("REPLICAOF", "NO", "ONE");
    await master?.call("REPLICAOF", LOOPBACK, `${successor?.port}`);
    await expect(take(store, ["a"])).rejects.toThrow("READONLY");
    await until(() => client.status !== "ready", { intervalMs: 1 });
  });
});

describe.skipIf(missing("redis"))("minReplicas", () => {
  async function replicated() {
    const master = await owned(startRedis());
    const replica = await owned(startRedis({}, [`replicaof ${LOOPBACK} ${master.port}`]));
    await until(() => isSyncedReplica(replica));
    return { master, replica };
  }
  const isWaiting = async (master: RedisServer) =>
    /flags=b.* cmd=wait/.test(await master.call("CLIENT", "LIST"));

  test("grants a lock only once the replica has it, and holds up no other traffic meanwhile", async () => {
    const { master, replica } = await replicated();
    await master.call("ACL", "SETUSER", "app", ...documentedAcl("`minReplicas`"), "+ping");
    const client = master.connect({ username: "app", password: "password" });
    const store = storeOn(client, { prefix: "dedupe", minReplicas: 1 });
    const earlier = await take(store, ["earlier"]);
    replica.freeze();
    const taking = take(store, ["a"]);
    await until(() => isWaiting(master));

    expect(await client.ping()).toBe("PONG");
    expect([await store.renew(earlier), await keep(store, earlier)]).toEqual([true, true]);
    expect(await store.acquire(holdOn(["earlier"]), false)).toMatchObject({ granted: false });
    expect(await atOnce(taking)).toBe("pending");
    replica.thaw();
    await taking;
    expect(await replica.call("EXISTS", "dedupe:v1:a")).toBe(1);
  });

  test("takes back a lock that no replica confirms, and recovers with the replica", async () => {
    const { master, replica } = await replicated();
    const store = storeOn(master.connect(), { minReplicas: 1, timeoutMs: 2000 });
    await until(() => take(store, [crypto.randomUUID()]));
    replica.freeze();
    await expect(take(store, ["a"])).rejects.toThrow(
      "Only 0 of the 1 required Redis replicas confirmed the lock.",
    );
    await untilFree(store, ["a"]);
    replica.thaw();
    await until(() => take(store, ["a"]));
    expect(await statesOf(store, ["a"])).toEqual(["running"]);
  });

  test("follows the client's select(), before the first call and after it", async () => {
    const { master, replica } = await replicated();
    const client = master.connect();
    const store = storeOn(client, { prefix: "dedupe", minReplicas: 1 });
    for (const db of [2, 5, 0]) {
      await client.select(db);
      await take(store, ["a"]);
      expect(await replica.connect({ db }).exists("dedupe:v1:a")).toBe(1);
    }
  });

  test("does not take another master's replicas for its own", async () => {
    const { master } = await replicated();
    const former = await owned(startRedis());
    const client = await ready(former.connect());
    // Mid-failover: the client is still on the former master, and a new connection finds the new one.
    client.options.port = master.port;
    await expect(take(storeOn(client, { minReplicas: 1 }), ["a"])).rejects.toThrow("The lock was gone");
  });
});
