import { once } from "node:events";
import { Cluster, type Redis } from "ioredis";
import { type DedupeOptions, memoryStore } from "../../dedupe/index.js";
import { quorumStore, redisStore } from "../../dedupe/redis.js";
import { answersWithin, HEALTH_TIMEOUT_MS } from "../answers-within.js";
import { type Logger, reasonOf } from "../log.js";
import type { RedisSettings } from "./addresses.js";
import { createClients, type NamedClient } from "./clients.js";
import { probeRedis } from "./probe.js";

const FIRST_CONNECTION_MS = 2000;

/** The lock store, and the connections under it. */
export interface Locks {
  readonly store: DedupeOptions["store"];
  /** "impaired" is a quorum that grants locks with some of its servers down. */
  health(): Promise<"up" | "impaired" | "down">;
  close(): void;
}

/** Logs each change of a client's state once, however often it retries. Resolves after the first attempt. */
async function logConnectionChanges({ label, client }: NamedClient, log: Logger): Promise<void> {
  let lastFailure: string | undefined;
  const report = (reason: string): void => {
    if (reason !== lastFailure)
      log.warn({ redis: label, reason }, "Redis is unreachable; running degraded until it answers");
    lastFailure = reason;
  };
  client.on("error", (error: unknown) => report(reasonOf(error)));
  client.on("ready", () => {
    if (lastFailure) log.info({ redis: label }, "Redis is reachable");
    lastFailure = undefined;
  });
  if (!(await answersWithin(FIRST_CONNECTION_MS, once(client, "ready"))) && !lastFailure) report("no answer");
}

async function canGrant(client: Redis | Cluster, minReplicas: number): Promise<boolean> {
  if (client instanceof Cluster) {
    await Promise.all(client.nodes("master").map((master) => master.ping()));
    return (await client.cluster("INFO")).includes("cluster_state:ok");
  }
  if (minReplicas === 0) return (await client.ping()) === "PONG";
  return (await client.info("replication")).split("state=online").length > minReplicas;
}

export async function openLocks(settings: RedisSettings, log: Logger): Promise<Locks> {
  if (settings.REDIS_URL.length === 0) {
    log.warn("Locks are per process until REDIS_URL is set");
    return { store: memoryStore(), health: async () => "up", close: () => {} };
  }
  await probeRedis(settings);
  const clients = createClients(settings);
  await Promise.all(clients.map((client) => logConnectionChanges(client, log)));

  const { REDIS_PREFIX: prefix, REDIS_MIN_REPLICAS: minReplicas } = settings;
  const stores = clients.map(({ client }) => redisStore(client, { prefix, minReplicas }));
  return {
    store: stores.length === 1 && stores[0] ? stores[0] : quorumStore(stores),
    async health() {
      const answers = clients.map(({ client }) =>
        answersWithin(HEALTH_TIMEOUT_MS, canGrant(client, minReplicas)),
      );
      const up = (await Promise.all(answers)).filter(Boolean).length;
      if (up === clients.length) return "up";
      return up > clients.length / 2 ? "impaired" : "down";
    },
    close() {
      for (const { client } of clients) client.disconnect();
    },
  };
}
