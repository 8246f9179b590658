import type { Warn } from "../../events.js";
import type { Connection } from "./connection.js";
import { SLOTS_ADVICE } from "./link.js";

/** What the store was told about its Redis. */
export interface Expectations {
  readonly minReplicas: number;
  readonly sharded: boolean;
}

function valueIn(info: string, name: string): string | undefined {
  return info.match(new RegExp(`^${name}:(\\S+)`, "m"))?.[1];
}

/** Reads one master's INFO, since hosted services often disable CONFIG. */
function audit(info: string, { minReplicas, sharded }: Expectations, warn: Warn): void {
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
  if (!sharded && valueIn(info, "cluster_enabled") === "1") warn("REDIS_HAS_SLOTS", SLOTS_ADVICE);
}

/**
 * Warns of a set-up that weakens the locks. It looks each time that the client connects, since a
 * failover brings another server. The returned function stops it.
 */
export function auditOnConnect(connection: Connection, expected: Expectations, warn: Warn): () => void {
  if (connection.slowFailover) {
    warn(
      "REDIS_SLOW_FAILOVER",
      "This Sentinel client stays on the old master for seconds after a failover. Create it with failoverDetector: true.",
    );
  }
  const auditMasters = (): void => {
    for (const askInfo of connection.masters()) {
      askInfo()
        .then((info) => audit(info, expected, warn))
        // An ACL may forbid INFO, and the locks work without it.
        .catch(() => {});
    }
  };
  if (connection.isReady()) auditMasters();
  return connection.on("ready", auditMasters);
}

/** Passes on each distinct warning once, however often the client reconnects or a call fails. */
export function withoutRepeats(warn: Warn): Warn {
  const given = new Set<string>();
  return (code, message) => {
    if (given.has(message)) return;
    given.add(message);
    warn(code, message);
  };
}
