import type { Warn } from "../../events.js";
import { type Client, isCluster } from "./link.js";

function valueIn(info: string, name: string): string | undefined {
  return info.match(new RegExp(`^${name}:(\\S+)`, "m"))?.[1];
}

/** Uses INFO, since hosted services often disable CONFIG. */
async function audit(client: Client, minReplicas: number, warn: Warn): Promise<void> {
  for (const master of isCluster(client) ? client.nodes("master") : [client]) {
    const info = await master.info();
    const policy = valueIn(info, "maxmemory_policy") ?? "noeviction";
    if (policy !== "noeviction") {
      warn(
        "REDIS_MAY_EVICT",
        `Redis has maxmemory-policy ${policy}, so it may evict a live lock and let a duplicate through. Set it to noeviction.`,
      );
    }
    const replicas = Number(valueIn(info, "connected_slaves"));
    if (replicas < minReplicas) {
      warn(
        "REDIS_TOO_FEW_REPLICAS",
        `minReplicas is ${minReplicas}, but Redis has ${replicas} connected. No lock is granted until it has enough.`,
      );
    }
  }
}

/**
 * Warns of a set-up that weakens the locks, at each connection, since a failover brings another
 * server. Each warning is given once. The returned function stops it.
 */
export function auditOnConnect(client: Client, minReplicas: number, warn: Warn): () => void {
  if (!isCluster(client) && client.options.sentinels && !client.options.failoverDetector) {
    warn(
      "REDIS_SLOW_FAILOVER",
      "This Sentinel client stays on the old master for seconds after a failover. Create it with failoverDetector: true.",
    );
  }
  const given = new Set<string>();
  const warnOnce: Warn = (code, message) => {
    if (!given.has(message)) warn(code, message);
    given.add(message);
  };
  // An ACL may forbid INFO, and the locks work without it.
  const onReady = (): void => void audit(client, minReplicas, warnOnce).catch(() => {});
  if (client.status === "ready") onReady();
  client.on("ready", onReady);
  return () => client.off("ready", onReady);
}
