// node-redis clients that end with their test.
import { createClient, createCluster } from "redis";
import { onTestFinished } from "vitest";
import type { RedisCluster } from "../support/cluster.js";
import type { RedisServer } from "../support/redis.js";

async function connected(client) {
  client.on("error", () => {});
  onTestFinished(() => void (client.isOpen && client.destroy()));
  await client.connect();
  return client;
}

export const nodeRedisOn = (server: Pick<RedisServer, "url">, options = {}) =>
  connected(createClient({ url: server.url, ...options }));

export const nodeRedisClusterOn = (cluster: RedisCluster, options = {}) =>
  connected(createCluster({ rootNodes: cluster.nodes.map(({ url }) => ({ url })), ...options }));
