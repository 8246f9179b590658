import { Cluster, type ClusterOptions, Redis } from "ioredis";
import { labelOf, type RedisAddress, type RedisSettings } from "./addresses.js";
import { tlsNode } from "./cluster-tls.js";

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

const STANDALONE = {
  ...CONNECTION,
  // Without the offline queue, a call learns at once that there is no connection.
  enableOfflineQueue: false,
  retryStrategy: retryDelayMs,
  // After a failover the address leads to the new master, while an open connection stays on the old one.
  reconnectOnError: ({ message }: Error) => /^READONLY|WAIT cannot be used with replica/.test(message),
} as const;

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

function clusterClient(seeds: readonly RedisAddress[], { username, password, tls }: RedisAddress): Cluster {
  const options: ClusterOptions = {
    enableOfflineQueue: false,
    clusterRetryStrategy: retryDelayMs,
    // So that an idle server learns of a failover too, and /readyz with it.
    slotsRefreshInterval: 2000,
    redisOptions: { ...CONNECTION, username, password },
  };
  if (!tls)
    return new Cluster(
      seeds.map(({ host, port }) => ({ host, port })),
      options,
    );
  return new Cluster(
    seeds.map(({ host, port }) => tlsNode(host, port, seeds)),
    {
      ...options,
      // ioredis would replace each seed's name with its IP address.
      dnsLookup: (host, callback) => callback(null, host),
      // The only hook that can give each discovered node options of its own.
      natMap(address) {
        const colon = address.lastIndexOf(":");
        return tlsNode(address.slice(0, colon), Number(address.slice(colon + 1)), seeds);
      },
    },
  );
}

/** One client for each server of a quorum, and a single client in every other mode. */
export function createClients({
  REDIS_URL: addresses,
  REDIS_MODE: mode,
  REDIS_SENTINEL_NAME: name,
}: RedisSettings): NamedClient[] {
  const [first] = addresses;
  if (!first || (mode !== "sentinel" && mode !== "cluster")) {
    return addresses.map((address) => ({
      label: labelOf(address),
      client: new Redis({ ...STANDALONE, ...address }),
    }));
  }
  const nodes = addresses.map(({ host, port }) => ({ host, port }));
  const client = mode === "cluster" ? clusterClient(addresses, first) : sentinelClient(nodes, first, name);
  return [{ label: addresses.map(labelOf).join(), client }];
}
