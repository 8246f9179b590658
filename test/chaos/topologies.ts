// Each Redis topology, reduced to what the faults need of it.
import { startCluster } from "../support/cluster.js";
import { startQuorum } from "../support/quorum.js";
import { type RedisDeployment, type RedisServer, startRedis } from "../support/redis.js";
import { startSentinel } from "../support/sentinel.js";
import { until } from "../support/until.js";

export interface Topology extends RedisDeployment {
  masters(): Promise<RedisServer[]>;
  /** Starts a killed master again, empty. Where a replica takes over, waits for that first. */
  revive(node: RedisServer): Promise<void>;
  /** Waits until the deployment could take another fault. */
  settled(): Promise<void>;
}

/** Servers that know nothing of each other. */
function independent(deployment: RedisDeployment, nodes: RedisServer[]): Topology {
  return {
    ...deployment,
    masters: async () => nodes,
    revive: (node) => node.restart(),
    settled: async () => {},
  };
}

export const NO_REDIS: Topology = independent({ env: {}, flush: async () => {}, stop: async () => {} }, []);

export const TOPOLOGIES = {
  async single(): Promise<Topology> {
    const redis = await startRedis();
    return independent(redis, [redis]);
  },
  async sentinel(): Promise<Topology> {
    const sentinel = await startSentinel();
    return { ...sentinel, masters: async () => [await sentinel.master()], revive: sentinel.rejoin };
  },
  async cluster(): Promise<Topology> {
    const cluster = await startCluster({ replicas: 1 });
    async function revive(node: RedisServer): Promise<void> {
      await until(async () => !(await cluster.masters()).includes(node));
      await node.restart();
    }
    return { ...cluster, revive };
  },
  async quorum(): Promise<Topology> {
    const quorum = await startQuorum();
    return independent(quorum, quorum.nodes);
  },
};
