// Watches one Redis client: whether it is connected, and whether its server can grant locks.
import { once } from "node:events";
import slotOf from "cluster-key-slot";
import { Cluster } from "ioredis";
import { type Health, healthWithin, type WriteFault } from "../health.js";
import { type Logger, reasonOf, rootCause } from "../log.js";
import type { RedisSettings } from "./addresses.js";
import type { NamedClient } from "./clients.js";
import { CERTIFICATE_ERROR } from "./probe.js";

const FIRST_CONNECTION_MS = 2000;
const CHECK_EVERY_MS = 1000;
/** A sharded service does not say which shard has which slot, so the check tries this many keys. */
const SHARDED_PROBES = 32;

function writeFaultOf(error: unknown): WriteFault | undefined {
  const message = reasonOf(error);
  if (message.startsWith("OOM")) return "full";
  // MISCONF: Redis cannot save to disk. NOREPLICAS: it has fewer replicas than `min-replicas-to-write`.
  return /^(READONLY|MISCONF|NOREPLICAS)/.test(message) ? "read-only" : undefined;
}

const probeKey = (prefix: string, index: number): string => `${prefix}:health:${index}`;

function keyOnEachMaster({ slots }: Cluster, prefix: string): string[] {
  const unvisited = new Set(slots.flatMap(([master]) => master ?? []));
  const keys: string[] = [];
  for (let index = 0; unvisited.size > 0; index++) {
    const key = probeKey(prefix, index);
    if (unvisited.delete(slots[slotOf(key)]?.[0] ?? "")) keys.push(key);
  }
  return keys;
}

export class RedisMonitor {
  readonly #client: NamedClient["client"];
  readonly #settings: RedisSettings;
  readonly #log: Logger;
  readonly #timer: NodeJS.Timeout | undefined;
  readonly #untrustedNodes = new Set<string>();
  #connectionFailure: string | undefined;
  #writeFault: WriteFault | undefined;

  constructor({ label, client }: NamedClient, settings: RedisSettings, log: Logger) {
    this.#client = client;
    this.#settings = settings;
    this.#log = log.child({ redis: label });
    client.on("error", (error: unknown) => this.#unreachable(reasonOf(error)));
    client.on("ready", () => {
      if (this.#connectionFailure) this.#log.info("Redis is reachable");
      this.#connectionFailure = undefined;
    });
    // The client leaves a demoted master when a command is refused with READONLY. The store's script
    // catches that refusal, so only this check's write shows it. A Cluster client follows redirects.
    if (!(client instanceof Cluster)) this.#timer = setInterval(() => this.health(), CHECK_EVERY_MS).unref();
    else client.on("node error", (error: unknown, node: string) => this.#nodeFailed(error, node));
  }

  /** Resolves once the first attempt to connect has ended, either way. */
  async firstConnection(): Promise<void> {
    const ready = once(this.#client, "ready").then((): Health => "up");
    if ((await healthWithin(ready, FIRST_CONNECTION_MS)) === "down" && !this.#connectionFailure)
      this.#unreachable("no answer");
  }

  /** Never rejects. */
  health(): Promise<Health> {
    return healthWithin(this.#check());
  }

  close(): void {
    clearInterval(this.#timer);
    this.#client.disconnect();
  }

  async #check(): Promise<Health> {
    try {
      // With XX the missing key is not created, but Redis still refuses it as it would any write.
      await Promise.all(this.#probeKeys().map((key) => this.#client.set(key, "", "XX")));
    } catch (error) {
      const fault = writeFaultOf(error);
      if (fault && fault !== this.#writeFault)
        this.#log.warn({ reason: reasonOf(error) }, "Redis refuses writes; running degraded");
      // An earlier fault stands while the client reconnects because of it.
      this.#writeFault = fault ?? this.#writeFault;
      return this.#writeFault ?? "down";
    }
    if (this.#writeFault) this.#log.info("Redis takes writes again");
    this.#writeFault = undefined;
    return (await this.#hasEnoughServers()) ? "up" : "down";
  }

  #probeKeys(): string[] {
    const { REDIS_PREFIX: prefix, REDIS_MODE: mode } = this.#settings;
    if (this.#client instanceof Cluster) return keyOnEachMaster(this.#client, prefix);
    return Array.from({ length: mode === "sharded" ? SHARDED_PROBES : 1 }, (_, index) =>
      probeKey(prefix, index),
    );
  }

  async #hasEnoughServers(): Promise<boolean> {
    const client = this.#client;
    if (client instanceof Cluster) return (await client.cluster("INFO")).includes("cluster_state:ok");
    const replicas = this.#settings.REDIS_MIN_REPLICAS;
    return replicas === 0 || (await client.info("replication")).split("state=online").length > replicas;
  }

  /** A Cluster client reports no error while it reaches some nodes, and a bad certificate never heals by itself. */
  #nodeFailed(error: unknown, node: string): void {
    const { code = "", message } = rootCause(error);
    if (!CERTIFICATE_ERROR.test(code) || this.#untrustedNodes.has(node)) return;
    this.#untrustedNodes.add(node);
    this.#log.warn({ node, reason: message }, "A Redis node's certificate is not trusted");
  }

  /** Logs each reason once, however often the client retries. */
  #unreachable(reason: string): void {
    if (reason !== this.#connectionFailure)
      this.#log.warn({ reason }, "Redis is unreachable; running degraded until it answers");
    this.#connectionFailure = reason;
    this.#writeFault = undefined;
  }
}
