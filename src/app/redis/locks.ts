import { type DedupeOptions, memoryStore } from "../../dedupe/index.js";
import { quorumStore, redisStore } from "../../dedupe/redis.js";
import { isWriteFault, type WriteFault } from "../health.js";
import type { Logger } from "../log.js";
import type { RedisSettings } from "./addresses.js";
import { createClients } from "./clients.js";
import { RedisMonitor } from "./monitor.js";
import { probeRedis } from "./probe.js";

export interface StoreHealth {
  /** "impaired" is a quorum that grants locks with some of its servers down. */
  readonly state: "up" | "impaired" | "down";
  /** Why servers that answer refuse writes. They count as down. */
  readonly faults: readonly WriteFault[];
}

/** The lock store, and the connections under it. */
export interface Locks {
  readonly store: DedupeOptions["store"];
  health(): Promise<StoreHealth>;
  close(): void;
}

async function healthOf(monitors: readonly RedisMonitor[]): Promise<StoreHealth> {
  const answers = await Promise.all(monitors.map((monitor) => monitor.health()));
  const faults = [...new Set(answers.filter(isWriteFault))];
  const up = answers.filter((health) => health === "up").length;
  if (up === answers.length) return { state: "up", faults };
  return { state: up > answers.length / 2 ? "impaired" : "down", faults };
}

export async function openLocks(settings: RedisSettings, log: Logger): Promise<Locks> {
  if (settings.REDIS_URL.length === 0) {
    log.warn("Locks are per process until REDIS_URL is set");
    return { store: memoryStore(), health: async () => ({ state: "up", faults: [] }), close: () => {} };
  }
  await probeRedis(settings);
  const clients = createClients(settings);
  const monitors = clients.map((client) => new RedisMonitor(client, settings, log));
  await Promise.all(monitors.map((monitor) => monitor.firstConnection()));

  const { REDIS_PREFIX: prefix, REDIS_MIN_REPLICAS: minReplicas, REDIS_MODE: mode } = settings;
  const options = { prefix, minReplicas, sharded: mode === "sharded" };
  const stores = clients.map(({ client }) => redisStore(client, options));
  return {
    store: stores.length === 1 && stores[0] ? stores[0] : quorumStore(stores),
    health: () => healthOf(monitors),
    close() {
      for (const monitor of monitors) monitor.close();
    },
  };
}
