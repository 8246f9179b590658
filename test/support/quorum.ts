// Independent Redis servers, for a Redlock quorum.
import {
  modeEnv,
  type RedisDeployment,
  type RedisServer,
  type RedisSetup,
  startMany,
  stopAll,
} from "./redis.js";

export interface RedisQuorum extends RedisDeployment {
  readonly nodes: RedisServer[];
}

export async function startQuorum(count = 3, setup: RedisSetup = {}): Promise<RedisQuorum> {
  const nodes = await startMany(count, setup);
  return {
    nodes,
    env: modeEnv("quorum", nodes),
    async flush() {
      await Promise.all(nodes.filter((node) => node.running()).map((node) => node.flush()));
    },
    stop: () => stopAll(nodes),
  };
}
