// One Redis server: every supported build, and every kind of client.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { redisStore } from "../../src/dedupe/stores/redis/redis-store.js";
import { missing, REDIS_BUILDS } from "../support/programs.js";
import { type ClientOptions, type RedisServer, startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { holdOn, keep, keySet, newPrefix, owned, ready, statesOf, storeOn, take, watching } from "./holds.js";
import { scriptSuite } from "./script-suite.js";
import { storeSuite } from "./suite.js";
import { writeSuite } from "./write-suite.js";

for (const build of REDIS_BUILDS) {
  describe.skipIf(missing(build))(build, () => {
    let server: RedisServer;
    beforeAll(async () => {
      server = await startRedis({ build });
    });
    afterAll(() => server.stop());

    storeSuite((prefix) => storeOn(server.connect(), { prefix }));
    scriptSuite(build, () => server);
    writeSuite(build, () => server);
  });
}

describe.skipIf(missing("redis"))("clients", () => {
  let server: RedisServer;
  beforeAll(async () => {
    server = await startRedis();
  });
  afterAll(() => server.stop());

  describe.each<ClientOptions>([
    {},
    { protocol: 2, stringNumbers: true, keyPrefix: "app:", db: 3 },
    { protocol: 3, stringNumbers: true, enableAutoPipelining: true, lazyConnect: true },
    { enableOfflineQueue: false, replyMapping: "resp3" } as ClientOptions,
  ])("with %j", (options) => {
    storeSuite(async (prefix) => {
      const client = server.connect(options);
      return storeOn(options.lazyConnect ? client : await ready(client), { prefix });
    });
  });

  test("keys are named by the client's prefix, the store's, a version and the digest", async () => {
    await take(storeOn(server.connect({ keyPrefix: "app:", db: 4 }), { prefix: undefined }), ["digest"]);
    expect(await server.connect({ db: 4 }).keys("*")).toEqual(["app:dedupe:v1:digest"]);
  });

  test("a client with no offline queue is used as soon as it is ready", async () => {
    const client = server.connect({ enableOfflineQueue: false, lazyConnect: true });
    const store = storeOn(client);
    await expect(take(store, ["a"])).rejects.toThrow("enableOfflineQueue");
    await ready(client);
    expect(await statesOf(store, ["a"])).toEqual(["free"]);
  });

  test.each(["store", "client"])("closing the %s closes the store's own connections", async (closed) => {
    const connectionName = newPrefix();
    const connections = async () => (await server.call("CLIENT", "LIST")).split(connectionName).length - 1;
    const client = server.connect({ connectionName });
    const store = redisStore(client);
    const close = store.open(() => {});
    await ready(client);
    await watching(store, keySet(["a"]));
    expect(await connections()).toBe(2);
    if (closed === "store") close();
    else await client.quit();
    await until(async () => (await connections()) === (closed === "store" ? 1 : 0));
  });

  test("a waiter's connection comes back although the client never retries", async () => {
    const store = storeOn(server.connect({ retryStrategy: null }));
    const hold = await take(store, ["a"]);
    await watching(store, hold.keys);
    await server.call("CLIENT", "KILL", "TYPE", "pubsub");
    await until(async () => {
      await watching(store, keySet(["reopened"]));
      return (await server.call<string[]>("PUBSUB", "CHANNELS", "*reopened")).length > 0;
    });
  });

  test("a password, an ACL user and TLS reach the waiters' connection too", async () => {
    const secure = await owned(startRedis({ username: "app", password: "secret", tls: true }));
    const store = storeOn(secure.connect());
    const hold = await take(store, ["a"]);
    await store.acquire(holdOn(["a"]), true);
    const watch = await watching(store, hold.keys);
    await keep(store, hold);
    await until(() => watch.notices > 0);
  });
});
