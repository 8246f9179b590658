import calculateSlot from "cluster-key-slot";
import type { ClusterOptions } from "ioredis";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type RedisCluster, startCluster } from "../support/cluster.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { documentedAcl } from "./acl.js";
import {
  atOnce,
  callsOf,
  holdOn,
  keep,
  keySet,
  newPrefix,
  owned,
  ready,
  release,
  statesOf,
  storeOn,
  take,
  untilFree,
  watching,
} from "./holds.js";
import { storeSuite } from "./suite.js";

/** Shards whose slots start on the first, second and third master. */
const SHARDS = ["b", "c", "a"] as const;
/** Far enough that a busy machine does not start a failover. */
const NO_FAILOVER = { nodeTimeoutMs: 60_000 };

describe.skipIf(missing("redis"))("Cluster", () => {
  let cluster: RedisCluster;
  beforeAll(async () => {
    cluster = await startCluster({ replicas: 1, ...NO_FAILOVER });
  });
  afterAll(() => cluster.stop());

  describe.each<ClusterOptions>([
    {},
    { scaleReads: "slave", enableAutoPipelining: true, lazyConnect: true, keyPrefix: "app:" },
    { scaleReads: "all", enableOfflineQueue: false, redisOptions: { protocol: 2, keyPrefix: "{app}:" } },
  ])("with %j", (options) => {
    const connect = async (prefix: string) => {
      const client = cluster.connect(options);
      onTestFinished(() => client.disconnect());
      return storeOn(options.lazyConnect ? client : await ready(client), { prefix });
    };
    storeSuite(connect);

    test("calls of one turn reach their own masters", async () => {
      const store = await connect(newPrefix());
      const holds = await Promise.all([..."abcdefgh"].map((shard) => take(store, keySet(["a", "b"], shard))));
      expect(await Promise.all(holds.map((hold) => keep(store, hold)))).toEqual(Array(8).fill(true));
    });
  });

  test("one turn's operations travel in one script call per slot, under the shard's hash tag", async () => {
    const store = storeOn(await ready(cluster.connect()), { prefix: "batched" });
    const calls = await callsOf("evalsha", await cluster.masters(), () =>
      Promise.all(
        SHARDS.flatMap((shard) => ["x", "y"].map((digest) => take(store, keySet([digest], shard)))),
      ),
    );
    expect(calls).toBe(SHARDS.length);
    for (const [index, shard] of SHARDS.entries()) {
      const keys = await cluster.nodes[index]?.call<string[]>("KEYS", "batched:*");
      expect(keys?.sort()).toEqual([`batched:v1:{${shard}}x`, `batched:v1:{${shard}}y`]);
    }
  });

  test("a plain client on one of the nodes is told to use a Cluster client", async () => {
    const store = storeOn(cluster.nodes[0].connect(), { sharded: true });
    await expect(take(store, keySet(["a"], SHARDS[1]))).rejects.toThrow(/MOVED.*use a Cluster client/);
  });

  test("a waiter on one connection hears from every master", async () => {
    const store = storeOn(cluster.connect());
    for (const shard of SHARDS) {
      const hold = await take(store, keySet(["a"], shard));
      await store.acquire(holdOn(hold.keys), true);
      const watch = await watching(store, hold.keys);
      await release(store, hold);
      await until(() => watch.notices > 0);
    }
  });
});

describe.skipIf(missing("redis"))("a Cluster in trouble", () => {
  for (const build of ["redis", "redis-6.2"] as const) {
    test.skipIf(missing(build))(
      `while a slot migrates on ${build}, a call is answered rightly or not at all`,
      async () => {
        const cluster = await owned(startCluster({ build, ...NO_FAILOVER }));
        for (const node of cluster.nodes)
          await node.call("ACL", "SETUSER", "app", ...documentedAcl("Cluster"));
        const redisOptions = { username: "app", password: "password" };
        const store = storeOn(cluster.connect({ retryDelayOnTryAgain: 5, redisOptions }), {
          prefix: "dedupe",
        });
        const hold = await take(store, ["a", "b"]);
        const attempt = (keys: string[]) =>
          store.acquire(holdOn(keys), false).then(
            ({ granted }) => (granted ? "granted" : "refused"),
            () => "unknown",
          );
        const answerTo = (keys: string[]) =>
          until(async () => {
            const answer = await attempt(keys);
            return answer !== "unknown" && answer;
          });

        const migration = await cluster.beginMigration(calculateSlot("shard"));
        for (const keysToMove of [0, 1, 1]) {
          if (keysToMove > 0) await migration.moveKeys(keysToMove);
          for (const keys of [
            ["a", "b"],
            ["new", "a"],
            ["new", "b"],
          ])
            expect(await attempt(keys)).not.toBe("granted");
          expect([await answerTo(["a"]), await answerTo(["b"])]).toEqual(["refused", "refused"]);
          expect(await answerTo([crypto.randomUUID()])).toBe("granted");
        }
        await migration.finish();
        expect(await until(() => store.renew(hold))).toBe(true);
        expect(await answerTo(["new", "other"])).toBe("granted");
      },
    );
  }

  test("a frozen master holds up only its own slots", async () => {
    const cluster = await owned(startCluster(NO_FAILOVER));
    const store = storeOn(cluster.connect(), { timeoutMs: 500 });
    const [frozen, healthy] = [keySet(["a"], SHARDS[0]), keySet(["a"], SHARDS[1])];
    await untilFree(store, frozen);
    cluster.nodes[0]?.freeze();
    await expect(take(store, frozen)).rejects.toThrow("did not answer");
    await untilFree(store, healthy);
    expect(await atOnce(take(store, frozen))).toBe("rejected");
  });

  test.each(["kill", "freeze"] as const)(
    "after a master's %s, its replica carries on with its keys",
    async (fault) => {
      const cluster = await owned(startCluster({ replicas: 1 }));
      const client = cluster.connect();
      const prefix = newPrefix();
      const store = storeOn(client, { prefix, timeoutMs: 500 });
      const master = await cluster.masterOf(calculateSlot("shard"));
      const patient = storeOn(client, { prefix });
      const running = await take(patient, ["running"]);
      await keep(patient, await take(patient, ["kept"]));
      await client
        .nodes("master")
        .find(({ options }) => options.port === master.port)
        ?.wait(1, 0);

      await master[fault]();
      await until(() => store.renew(running));
      expect(await until(() => statesOf(store, ["running", "kept", "free"]))).toEqual([
        "running",
        "kept",
        "free",
      ]);
    },
  );
});
