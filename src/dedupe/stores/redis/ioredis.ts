import type { Cluster, Redis } from "ioredis";
import type { Connection, Evaluate, SideConnection } from "./connection.js";

type Client = Redis | Cluster;

const isCluster = (client: Client): client is Cluster => client.isCluster;

function evaluator(client: Client): Evaluate {
  if (!isCluster(client) || !client.options.enableAutoPipelining)
    return (command, script, keys, argument) => client[command](script, keys.length, ...keys, argument);
  // Before 5.11.1, auto-pipelining takes the script for the key, and so mixes the calls for several masters.
  return async (command, script, keys, argument) => {
    const pipeline = client.pipeline()[command](script, keys.length, ...keys, argument);
    const [error, reply] = (await pipeline.exec())?.[0] ?? [];
    if (error) throw error;
    return reply;
  };
}

function suspect(client: Client, refusal?: Error): void {
  if (client.status !== "ready") return;
  if (isCluster(client)) {
    // A frozen master closes no connection, so ioredis has no reason of its own to look for its successor.
    if (!refusal) client.refreshSlotsCache();
  } else if (refusal?.message.includes("READONLY")) {
    // ioredis stays on a demoted master until it reconnects. It cannot apply `reconnectOnError`
    // itself, since the script reports a refusal inside a successful reply.
    if (client.options.sentinels || client.options.reconnectOnError?.(refusal)) client.disconnect(true);
  }
}

function openSide(client: Client, onMessage?: (channel: string) => void): SideConnection {
  const options = { lazyConnect: false, enableOfflineQueue: true, enableAutoPipelining: false };
  const side: Client = isCluster(client)
    ? client.duplicate([], options)
    : client.duplicate({ ...options, autoResubscribe: true, autoResendUnfulfilledCommands: false });
  // A connection error also rejects the commands that it affects, and is handled there.
  side.on("error", () => {});
  if (onMessage) side.on("message", onMessage);
  return {
    evaluate: evaluator(side),
    wait: (replicas, timeoutMs) => side.wait(replicas, timeoutMs),
    select: (database) => side.select(database),
    subscribe: (channel) => side.subscribe(channel),
    unsubscribe: (channel) => side.unsubscribe(channel),
    suspect: (refusal) => suspect(side, refusal),
    ended: () => side.status === "end",
    close: () => side.disconnect(),
  };
}

/** Adapts an ioredis `Redis` or `Cluster`. It takes `object`, so that our declarations need no ioredis. */
export function ioredisConnection(given: object): Connection {
  const client = given as Client;
  return {
    isCluster: client.isCluster,
    keyPrefix: client.options.keyPrefix ?? "",
    slowFailover: !isCluster(client) && Boolean(client.options.sentinels) && !client.options.failoverDetector,
    evaluate: evaluator(client),
    isReplyError: (error) => error.name === "ReplyError",
    isReady: () => client.status === "ready",
    ended: () => client.status === "end",
    on(event, listener) {
      client.on(event, listener);
      return () => void client.off(event, listener);
    },
    serverOf: (slot) => (isCluster(client) ? (client.slots[slot]?.[0] ?? "") : ""),
    suspect: (refusal) => suspect(client, refusal),
    masters: () => (isCluster(client) ? client.nodes("master") : [client]).map((node) => () => node.info()),
    database: async () => (isCluster(client) ? 0 : (client.condition?.select ?? 0)),
    openSide: (onMessage) => openSide(client, onMessage),
  };
}
