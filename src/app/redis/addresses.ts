import { isIP } from "node:net";

export const REDIS_MODES = ["single", "sharded", "sentinel", "cluster", "quorum"] as const;

/** One URL of `REDIS_URL`, as ioredis options. */
export interface RedisAddress {
  readonly host: string;
  readonly port: number;
  readonly db: number;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly tls: { readonly servername?: string } | undefined;
}

/** The server's settings that say which Redis to use, and how. */
export interface RedisSettings {
  readonly REDIS_URL: readonly RedisAddress[];
  readonly REDIS_MODE: (typeof REDIS_MODES)[number];
  readonly REDIS_SENTINEL_NAME?: string | undefined;
  readonly REDIS_PREFIX: string;
  readonly REDIS_MIN_REPLICAS: number;
}

/** An address without its login, and so safe to log. */
export function labelOf({ host, port }: RedisAddress): string {
  return `${host}:${port}`;
}

function parseRedisUrl(text: string): RedisAddress {
  const { protocol, hostname, port, pathname, search, hash, username, password } = new URL(text);
  if (
    !/^rediss?:$/.test(protocol) ||
    !/^[^,;]+$/.test(hostname) ||
    !/^(\/\d*)?$/.test(pathname + search + hash)
  ) {
    throw new TypeError("Not a Redis URL");
  }
  const host = hostname.toLowerCase().replace(/^\[|\]$/g, "");
  // Hosted services route by the server name, which Node does not send unless told to.
  const tls = isIP(host) ? {} : { servername: host };
  return {
    host,
    port: Number(port || 6379),
    db: Number(pathname.slice(1)),
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || undefined,
    tls: protocol === "rediss:" ? tls : undefined,
  };
}

/** A comma separates only before another URL or at the end, so that a password may hold one. */
export function parseRedisUrls(text: string): RedisAddress[] | undefined {
  try {
    return text
      .replace(/\s*,$/, "")
      .split(/\s*,\s*(?=rediss?:\/\/)/i)
      .map(parseRedisUrl);
  } catch {
    return undefined;
  }
}

/** The ways in which the Redis settings contradict each other. */
export function redisMistakes(settings: RedisSettings): string[] {
  const {
    REDIS_URL: addresses,
    REDIS_MODE: mode,
    REDIS_SENTINEL_NAME: name,
    REDIS_MIN_REPLICAS: replicas,
  } = settings;
  const distinct = (trait: (address: RedisAddress) => string): number => new Set(addresses.map(trait)).size;
  if (addresses.length === 0) {
    return mode !== "single" || name || replicas > 0
      ? ["REDIS_URL must be set when REDIS_MODE, REDIS_SENTINEL_NAME or REDIS_MIN_REPLICAS is"]
      : [];
  }
  const checks: [wrong: boolean, mistake: string][] = [
    [
      mode === "single" && addresses.length > 1,
      "REDIS_MODE must be sentinel, cluster or quorum when REDIS_URL lists several servers",
    ],
    [mode === "sharded" && addresses.length > 1, "REDIS_URL must be one address when REDIS_MODE is sharded"],
    [mode === "sentinel" && !name, "REDIS_SENTINEL_NAME must name the master when REDIS_MODE is sentinel"],
    [
      mode !== "sentinel" && name !== undefined,
      "REDIS_MODE must be sentinel when REDIS_SENTINEL_NAME is set",
    ],
    [
      (mode === "cluster" || mode === "sharded") && replicas > 0,
      `REDIS_MIN_REPLICAS must be 0 when REDIS_MODE is ${mode}, which cannot honour it`,
    ],
    [
      mode === "cluster" && addresses.some(({ db }) => db > 0),
      "REDIS_URL must name no database when REDIS_MODE is cluster",
    ],
    [
      mode === "quorum" && distinct(labelOf) < Math.max(3, addresses.length),
      "REDIS_URL must list at least 3 servers, each once, when REDIS_MODE is quorum",
    ],
    [
      (mode === "sentinel" || mode === "cluster") &&
        distinct(({ username, password, db, tls }) => JSON.stringify([username, password, db, !tls])) > 1,
      `REDIS_URL must give every server the same scheme, login and database when REDIS_MODE is ${mode}`,
    ],
  ];
  return checks.filter(([wrong]) => wrong).map(([, mistake]) => mistake);
}
