// The store through node-redis, alone and beside ioredis.
import calculateSlot from "cluster-key-slot";
import { createClient, createClientPool, createCluster, createSentinel, RESP_TYPES } from "redis";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { redisStore } from "../../src/dedupe/stores/redis/redis-store.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import { type RedisCluster, startCluster } from "../support/cluster.js";
import { LOOPBACK } from "../support/ports.js";
import { missing } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { isSyncedReplica, type RedisServer, startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { documentedAcl } from "./acl.js";
import {
  atOnce,
  holdOn,
  keep,
  keySet,
  LONG_MS,
  newPrefix,
  owned,
  statesOf,
  storeOn,
  take,
  untilFree,
  watching,
} from "./holds.js";
import { nodeRedisClusterOn, nodeRedisOn } from "./node-redis.js";
import { storeSuite } from "./suite.js";

const AS_BUFFERS = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.NUMBER]: String } };

/** Each store in turn holds a key, which must block the other, wake it, and hand it the result. */
async function expectToBlockAndWake(stores: Store[]): Promise<void> {
  for (const [holder, waiter] of [stores, stores.toReversed()]) {
    for (const shard of ["a", "b", "c"]) {
      const hold = await take(holder, keySet([crypto.randomUUID()], shard));
      expect(await waiter.acquire(holdOn(hold.keys), true)).toMatchObject({
        records: [{ owner: hold.owner }],
      });
      const watch = await watching(waiter, hold.keys);
      await keep(holder, hold, LONG_MS, "örder");
      await until(() => watch.notices > 0);
      watch.stop();
      expect(await waiter.read(hold.keys)).toMatchObject([{ state: "kept", result: "örder" }]);
    }
  }
}

describe.skipIf(missing("redis"))("node-redis on one server", () => {
  let server: RedisServer;
  beforeAll(async () => {
    server = await startRedis();
  });
  afterAll(() => server.stop());

  describe.each([
    ["RESP3", { RESP: 3 }],
    ["RESP2, a key prefix and a database", { RESP: 2, keyPrefix: "app:", database: 3 }],
    [
      "replies as buffers, a cache and no offline queue",
      { RESP: 3, commandOptions: AS_BUFFERS, clientSideCache: {}, disableOfflineQueue: true },
    ],
  ])("with %s", (_, options) => {
    storeSuite(async (prefix) => storeOn(await nodeRedisOn(server, options), { prefix }));
  });

  test.each([{}, { keyPrefix: "app:" }])(
    "it and ioredis block and wake each other, with %j",
    async (options) => {
      const prefix = newPrefix();
      const clients = [server.connect(options), await nodeRedisOn(server, options)];
      await expectToBlockAndWake(clients.map((client) => storeOn(client, { prefix })));
    },
  );

  test("a client whose connect() is still under way is taken", async () => {
    const client = createClient({ url: server.url });
    onTestFinished(() => client.destroy());
    await Promise.all([client.connect(), take(storeOn(client), ["a"])]);
  });

  test("the documented ACL is enough, also after the script cache is flushed", async () => {
    await server.call("ACL", "SETUSER", "app", ...documentedAcl());
    await server.call("SCRIPT", "FLUSH");
    const login = { username: "app", password: "password" };
    const clients = [await nodeRedisOn(server, login), await nodeRedisOn(server, login)];
    await expectToBlockAndWake(clients.map((client) => storeOn(client, { prefix: "dedupe" })));
  });

  test("an error reply is not taken for an outage", async () => {
    await server.call("ACL", "SETUSER", "narrow", ...documentedAcl());
    const client = await nodeRedisOn(server, { username: "narrow", password: "password" });
    const store = storeOn(client);
    await expect(take(store, ["a"])).rejects.toThrow("NOPERM");
    await server.call("ACL", "SETUSER", "narrow", "allkeys");
    await take(store, ["b"]);
  });

  test.each(["store", "client"])("closing the %s closes the store's own connections", async (closed) => {
    const name = newPrefix();
    const connections = async () => (await server.call("CLIENT", "LIST")).split(name).length - 1;
    const client = await nodeRedisOn(server, { name });
    const store = redisStore(client);
    const close = store.open(() => {});
    await watching(store, keySet(["a"]));
    expect(await connections()).toBe(2);
    if (closed === "store") close();
    else await client.close();
    await until(async () => (await connections()) === (closed === "store" ? 1 : 0));
  });

  test("the next waiter opens a new connection after one was cut", async () => {
    const store = storeOn(await nodeRedisOn(server));
    await watching(store, keySet(["a"]));
    await server.call("CLIENT", "KILL", "TYPE", "pubsub");
    await until(async () => {
      await watching(store, keySet(["reopened"]));
      return (await server.call<string[]>("PUBSUB", "CHANNELS", "*reopened")).length > 0;
    });
  });

  test("an acquire whose reply is lost fails, and is taken back", async () => {
    const proxy = await owned(startProxy(server.port));
    const store = storeOn(await nodeRedisOn({ url: proxy.reroute(server.url) }));
    await untilFree(store, ["a"]);
    await Promise.all([proxy.dropNextResponse(), expect(take(store, ["a"])).rejects.toThrow()]);
    await untilFree(store, ["a"]);
  });

  test.each([
    ["kill", "restart"],
    ["freeze", "thaw"],
  ] as const)("after a %s one call waits, the next does not, and the store recovers", async (begin, end) => {
    const own = await owned(startRedis());
    const store = storeOn(await nodeRedisOn(own), { timeoutMs: 300 });
    await untilFree(store, ["a"]);
    await own[begin]();
    await expect(take(store, ["a"])).rejects.toThrow();
    expect(await atOnce(take(store, ["b"]))).toBe("rejected");
    await own[end]();
    await untilFree(store, ["a", "b"]);
  });

  test("minReplicas grants a lock only once the replica has it, also after select()", async () => {
    const master = await owned(startRedis());
    const replica = await owned(startRedis({}, [`replicaof ${LOOPBACK} ${master.port}`]));
    await until(() => isSyncedReplica(replica));
    await master.call(
      "ACL",
      "SETUSER",
      "app",
      ...documentedAcl("`minReplicas` after node-redis's `select()`"),
    );
    const client = await nodeRedisOn(master, { username: "app", password: "password" });
    const store = storeOn(client, { prefix: "dedupe", minReplicas: 1 });
    await take(store, ["first"]);
    await client.select(2);
    await take(store, ["second"]);
    replica.freeze();
    const taking = take(store, ["a"]);
    await until(async () => /flags=b.* cmd=wait/.test(await master.call("CLIENT", "LIST")));
    expect(await atOnce(taking)).toBe("pending");
    replica.thaw();
    await taking;
    expect(await replica.connect({ db: 2 }).exists("dedupe:v1:a")).toBe(1);
  });
});

describe.skipIf(missing("redis"))("node-redis on a Cluster", () => {
  let cluster: RedisCluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodeTimeoutMs: 60_000, password: "secret" });
  });
  afterAll(() => cluster.stop());
  const connect = (options = {}) =>
    nodeRedisClusterOn(cluster, { defaults: { password: "secret" }, ...options });

  describe.each([
    ["RESP3 and replies as buffers", { RESP: 3, commandOptions: AS_BUFFERS }],
    [
      "RESP2 and a key prefix",
      { RESP: 2, keyPrefix: "{app}:", minimizeConnections: true, useReplicas: true },
    ],
  ])("with %s", (_, options) => {
    storeSuite(async (prefix) => storeOn(await connect(options), { prefix }));
  });

  test.each([{}, { keyPrefix: "app:" }])(
    "it and ioredis block and wake each other, with %j",
    async (options) => {
      const prefix = newPrefix();
      const clients = [cluster.connect(options), await connect(options)];
      await expectToBlockAndWake(clients.map((client) => storeOn(client, { prefix })));
    },
  );

  test("one evicting master is found", async () => {
    await cluster.nodes[2].call("CONFIG", "SET", "maxmemory-policy", "volatile-ttl");
    const codes: string[] = [];
    storeOn(await connect(), {}, (code) => codes.push(code));
    await until(() => codes.length > 0);
    expect(codes).toEqual(["REDIS_MAY_EVICT"]);
  });

  test("a frozen master holds up only its own slots", async () => {
    const store = storeOn(await connect(), { timeoutMs: 500 });
    const [frozen, healthy] = [keySet(["a"], "b"), keySet(["a"], "c")];
    await untilFree(store, frozen);
    cluster.nodes[0].freeze();
    onTestFinished(() => cluster.nodes[0].thaw());
    await expect(take(store, frozen)).rejects.toThrow("did not answer");
    await untilFree(store, healthy);
    expect(await atOnce(take(store, frozen))).toBe("rejected");
  });

  test("a lock follows its slot to another master", async () => {
    const store = storeOn(await connect());
    const hold = await take(store, keySet(["a", "b"], "moving"));
    await (await cluster.beginMigration(calculateSlot("moving"))).finish();
    expect(await store.renew(hold)).toBe(true);
    expect(await statesOf(store, hold.keys)).toEqual(["running", "running"]);
  });
});

// These clients never connect.
test.each([
  ["a client that is not connected", () => createClient(), "not connected. Call client.connect() first."],
  ["a cluster that is not connected", () => createCluster({ rootNodes: [] }), "not connected"],
  ["what connect() returns", () => Promise.resolve(createClient()), "is a promise. Await it first."],
  ["a pool", () => createClientPool(), "pool, lease or legacy client is not supported"],
  ["a legacy client", () => createClient().legacy(), "pool, lease or legacy client is not supported"],
  [
    "a Sentinel client",
    () => createSentinel({ name: "main", sentinelRootNodes: [] }),
    "For Sentinel, pass an ioredis client.",
  ],
])("redisStore refuses %s, and says what to do", (_, make, message) => {
  expect(() => redisStore(make() as never)).toThrow(message);
});
