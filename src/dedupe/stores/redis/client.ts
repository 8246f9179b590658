import { hasMethods } from "../../options.js";
import type { Connection } from "./connection.js";
import { ioredisConnection } from "./ioredis.js";
import { nodeRedisConnection } from "./node-redis.js";

interface IoredisClient {
  readonly isCluster: boolean;
  evalsha(...args: never[]): unknown;
  duplicate(...args: never[]): unknown;
}

interface NodeRedisClient {
  readonly isOpen: boolean;
  sendCommand(...args: never[]): unknown;
  duplicate(...args: never[]): unknown;
}

/**
 * An ioredis `Redis` or `Cluster`, or what node-redis's `createClient` or `createCluster` returns.
 * It is told by its shape, so that it may come from your own copy of either library.
 */
export type RedisClient = IoredisClient | NodeRedisClient;

function refuse(reason: string): never {
  throw new TypeError(`redisStore: ${reason}`);
}

/** Picks the client's adapter, or throws an error that says what to pass instead. */
export function connectionTo(client: RedisClient): Connection {
  if (hasMethods(client, "evalsha", "duplicate")) return ioredisConnection(client);
  if (hasMethods(client, "then")) refuse("the client is a promise. Await it first.");
  if (!hasMethods(client, "evalSha", "sendCommand")) {
    refuse("the client must be an ioredis Redis or Cluster, or a node-redis client or cluster.");
  }
  if (hasMethods(client, "getSentinelNode")) {
    refuse("node-redis's Sentinel client is not supported. For Sentinel, pass an ioredis client.");
  }
  if (!hasMethods(client, "duplicate")) {
    refuse(
      "a node-redis pool, lease or legacy client is not supported. Pass one from createClient or createCluster.",
    );
  }
  if (!hasMethods(client, "destroy")) refuse("this node-redis is too old. Use version 5 or later.");
  const connection = nodeRedisConnection(client);
  // node-redis never connects by itself, so every call would look like an outage.
  if (connection.ended()) refuse("the node-redis client is not connected. Call client.connect() first.");
  return connection;
}
