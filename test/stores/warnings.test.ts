import type { Cluster, Redis } from "ioredis";
import { describe, expect, test } from "vitest";
import type { RedisStoreOptions } from "../../src/dedupe/stores/redis/redis-store.js";
import { startCluster } from "../support/cluster.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { owned, ready, storeOn, untilFree } from "./holds.js";

function warningsOf(client: Redis | Cluster, options?: RedisStoreOptions) {
  const warnings: string[] = [];
  const store = storeOn(client, options, (code, message) => warnings.push(`${code} ${message}`));
  return { store, warnings };
}

describe.skipIf(missing("redis"))("warnings", () => {
  const evicting = { args: ["--maxmemory-policy", "volatile-lru"] };

  test("a sound server raises none, and is looked at again on reconnecting", async () => {
    const server = await owned(startRedis());
    const { store, warnings } = warningsOf(await ready(server.connect()));
    await untilFree(store, ["a"]);
    expect(warnings).toEqual([]);
    await server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
    await server.call("CLIENT", "KILL", "TYPE", "normal");
    await until(() => warnings.length > 0);
    expect(warnings).toEqual([expect.stringMatching(/^REDIS_MAY_EVICT .*allkeys-lru.*noeviction/)]);
  });

  test("an eviction policy is named once, however often the client connects", async () => {
    const server = await owned(startRedis(evicting));
    const client = server.connect();
    const { store, warnings } = warningsOf(client);
    await until(() => warnings.length > 0);
    await server.restart();
    await untilFree(store, ["a"]);
    await client.ping();
    expect(warnings).toHaveLength(1);
  });

  test("one evicting master of a Cluster is found", async () => {
    const cluster = await owned(startCluster());
    await cluster.nodes[2]?.call("CONFIG", "SET", "maxmemory-policy", "volatile-ttl");
    const { warnings } = warningsOf(cluster.connect());
    await until(() => warnings.length > 0);
    expect(warnings).toEqual([expect.stringContaining("volatile-ttl")]);
  });

  test("minReplicas on a server with too few says so at the start", async () => {
    const server = await owned(startRedis());
    const { warnings } = warningsOf(server.connect(), { minReplicas: 1 });
    await until(() => warnings.length > 0);
    expect(warnings).toEqual([
      expect.stringMatching(/^REDIS_TOO_FEW_REPLICAS minReplicas is 1, but Redis has 0/),
    ]);
  });
});
