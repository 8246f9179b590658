import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { SCRIPT } from "../../src/dedupe/stores/redis/script.js";
import { LOOPBACK } from "../support/ports.js";
import { startProcess } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { startProxy } from "../support/proxy.js";
import { type ClientOptions, isSyncedReplica, type RedisServer, startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import {
  atOnce,
  callsOf,
  holdOn,
  keep,
  owned,
  release,
  statesOf,
  storeOn,
  take,
  untilFree,
  watching,
} from "./holds.js";

const TIMEOUT_MS = 300;

async function connected(options?: ClientOptions) {
  const server = await owned(startRedis());
  const client = server.connect(options);
  const store = storeOn(client, { timeoutMs: TIMEOUT_MS });
  await untilFree(store, ["a"]);
  return { server, client, store };
}

describe.skipIf(missing("redis"))("a Redis outage", () => {
  const stopped = {
    begin: (server: RedisServer) => server.kill(),
    end: (server: RedisServer) => server.restart(),
  };
  const frozen = {
    begin: (server: RedisServer) => server.freeze(),
    end: (server: RedisServer) => server.thaw(),
  };

  test.each([
    ["stopped", stopped, {}],
    ["stopped, and ioredis has dropped its queue", stopped, { maxRetriesPerRequest: 0 }],
    ["stopped, with no offline queue", stopped, { enableOfflineQueue: false }],
    ["frozen", frozen, {}],
    ["frozen, with a command timeout", frozen, { commandTimeout: 100 }],
  ])(
    "%s: one call waits for its deadline at most, the next not at all, and the store recovers",
    async (_, outage, options) => {
      // With these retries, ioredis itself would hold a command for longer than the test may run.
      const { server, store } = await connected({ maxRetriesPerRequest: null, ...options });
      await outage.begin(server);
      await expect(take(store, ["a"])).rejects.toThrow();
      expect(await atOnce(take(store, ["b"]))).toBe("rejected");
      await outage.end(server);
      await untilFree(store, ["a", "b"]);
    },
  );

  test("an acquire that timed out is taken back when it runs after all", async () => {
    const { server, store } = await connected();
    const writes = await callsOf("set", [server], async () => {
      server.freeze();
      await expect(take(store, ["a"])).rejects.toThrow(`Redis did not answer within ${TIMEOUT_MS} ms.`);
      server.thaw();
      await untilFree(store, ["a"]);
    });
    expect(writes).toBe(1);
  });

  test("an acquire that NOSCRIPT puts behind its own release is taken back too", async () => {
    const { server, client, store } = await connected();
    await server.call("SCRIPT", "FLUSH");
    server.freeze();
    await expect(take(store, ["a"])).rejects.toThrow();
    // The release is posted at the end of this turn, behind a command that loads the script for it.
    const loading = client.script("LOAD", SCRIPT);
    await new Promise(setImmediate);
    server.thaw();
    await loading;
    await untilFree(store, ["a"]);
    await client.ping();
    await untilFree(store, ["a"]);
    expect(await server.call("INFO", "commandstats")).toContain("cmdstat_set:calls=1,");
  });

  test("a pause of this process is not taken for an outage", async () => {
    const { server, store } = await connected();
    const hold = await until(() => take(store, [crypto.randomUUID()]));
    const renewal = store.renew(hold);
    // Sent at the end of this turn, and answered while the process is blocked.
    await new Promise(setImmediate);
    execFileSync(process.execPath, ["-e", pingAfter(server.port, TIMEOUT_MS)]);
    expect(await renewal).toBe(true);
  });

  test("an acquire or a keep whose reply is lost is sent again, and meets its own record", async () => {
    const server = await owned(startRedis());
    const proxy = await owned(startProxy(server.port));
    const store = storeOn(server.connect({ port: proxy.port }));
    await untilFree(store, ["a"]);
    const [, hold] = await Promise.all([proxy.dropNextResponse(), take(store, ["a"])]);
    const [, held] = await Promise.all([proxy.dropNextResponse(), keep(store, hold)]);
    expect([held, await statesOf(store, ["a"])]).toEqual([true, ["kept"]]);
  });

  test("a waiter listens again after its connection was cut", async () => {
    const server = await owned(startRedis());
    const store = storeOn(server.connect());
    const hold = await take(store, ["a"]);
    await store.acquire(holdOn(["a"]), true);
    const watch = await watching(store, hold.keys);
    await server.call("CLIENT", "KILL", "TYPE", "pubsub");
    await until(async () => (await server.call<string[]>("PUBSUB", "CHANNELS")).length === 1);
    await release(store, hold);
    await until(() => watch.notices > 0);
  });

  test("a call in flight keeps the process alive, and a closed client does not", async () => {
    const server = await owned(startRedis());
    const source = new URL("../../src/dedupe/stores/redis/redis-store.ts", import.meta.url);
    // ioredis never settles a command that was in flight when it is closed while reconnecting.
    const program = `
      import { Redis } from "ioredis";
      import { redisStore } from "${source}";
      const client = new Redis("${server.url}", { retryStrategy: () => 60000 });
      const store = redisStore(client, { timeoutMs: ${TIMEOUT_MS} });
      store.open(() => {});
      await client.ping();
      client.on("reconnecting", () => client.disconnect());
      const reading = store.read({ digests: ["a"] });
      setImmediate(() => client.stream.destroy());
      await reading.catch(() => console.log("answered"));`;
    const child = startProcess(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program]);
    expect([await child.exited, child.output()]).toEqual([0, "answered\n"]);
  });

  test("a client's reconnectOnError hears of a demoted master", async () => {
    const master = await owned(startRedis());
    const replica = await owned(startRedis({}, [`replicaof ${LOOPBACK} ${master.port}`]));
    await until(() => isSyncedReplica(replica));
    const client = replica.connect({ reconnectOnError: ({ message }) => message.includes("READONLY") });
    const store = storeOn(client);
    await untilFree(store, ["a"]);
    // As when a hosted service points its endpoint at the new master.
    client.options.port = master.port;
    await expect(take(store, ["a"])).rejects.toThrow("READONLY");
    await until(() => take(store, ["a"]));
  });
});

/** A program that ends once `delayMs` has passed and Redis has answered it. */
function pingAfter(port: number, delayMs: number): string {
  const ping = `net.connect(${port}, "${LOOPBACK}").on("data", () => process.exit()).write("PING\\r\\n")`;
  return `setTimeout(() => ${ping}, ${delayMs})`;
}
