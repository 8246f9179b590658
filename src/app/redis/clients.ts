import { Cluster, Redis } from "ioredis";
import { labelOf, type RedisAddress, type RedisSettings } from "./addresses.js";

export interface NamedClient {
  /** Its servers' hosts and ports, for the log. */
  readonly label: string;
  readonly client: Redis | Cluster;
}

/** Reconnect quickly: ioredis's default back-off would add seconds to every outage. */
const retryDelayMs = (attempt: number): number => Math.min(attempt * 50, 500);

const CONNECTION = {
  connectTimeout: 2000,
  // Detects a host that vanished without closing the socket. Longer than the store's own timeout.
  socketTimeout: 5000,
  // One resend covers a cut connection. More would deliver commands whose callers have long left.
  maxRetriesPerRequest: 1,
  // A frozen server would otherwise hold up the exit.
  disconnectTimeout: 200,
} as const;

/** Without the offline queue, a call learns at once that there is no connection. */
const STANDALONE = { ...CONNECTION, enableOfflineQueue: false, retryStrategy: retryDelayMs } as const;

function sentinelClient(nodes: { host: string; port: number }[], first: RedisAddress, name?: string): Redis {
  const { db, username, password, tls } = first;
  return new Redis({
    ...STANDALONE,
    name,
    sentinels: nodes,
    failoverDetector: true,
    sentinelRetryStrategy: retryDelayMs,
    sentinelReconnectStrategy: retryDelayMs,
    // A frozen sentinel would otherwise keep the others from being asked.
    sentinelCommandTimeout: 1000,
    db,
    username,
    password,
    sentinelUsername: username,
    sentinelPassword: password,
    // Without the first sentinel's server name, which the other servers' certificates need not have.
    tls: tls && {},
    sentinelTLS: tls && {},
    enableTLSForSentinelMode: tls !== undefined,
  });
}

function clusterClient(
  nodes: { host: string; port: number }[],
  { username, password, tls }: RedisAddress,
): Cluster {
  return new Cluster(nodes, {
    enableOfflineQueue: false,
    clusterRetryStrategy: retryDelayMs,
    // So that an idle server learns of a failover too, and /readyz with it.
    slotsRefreshInterval: 2000,
    redisOptions: { ...CONNECTION, username, password, tls },
  });
}

/** One client for each server of a quorum, and a single client in every other mode. */
export function createClients({
  REDIS_URL: addresses,
  REDIS_MODE: mode,
  REDIS_SENTINEL_NAME: name,
}: RedisSettings): NamedClient[] {
  const [first] = addresses;
  if (!first || mode === "single" || mode === "quorum") {
    return addresses.map((address) => ({
      label: labelOf(address),
      client: new Redis({ ...STANDALONE, ...address }),
    }));
  }
  const nodes = addresses.map(({ host, port }) => ({ host, port }));
  const client = mode === "cluster" ? clusterClient(nodes, first) : sentinelClient(nodes, first, name);
  return [{ label: addresses.map(labelOf).join(), client }];
}
