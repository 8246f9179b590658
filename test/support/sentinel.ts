// A Redis master with replicas, watched by three sentinels that ask for the same login as it does.
import { Redis } from "ioredis";
import { LOOPBACK } from "./ports.js";
import {
  type ClientOptions,
  isSyncedReplica,
  modeEnv,
  type RedisDeployment,
  type RedisServer,
  type RedisSetup,
  startMany,
  startRedis,
  stopAll,
} from "./redis.js";
import { until } from "./until.js";

export interface SentinelSetup extends RedisSetup {
  replicas?: number;
  downAfterMs?: number;
}

export interface RedisSentinel extends RedisDeployment {
  /** The master and its replicas. */
  readonly nodes: RedisServer[];
  readonly sentinels: RedisServer[];
  /** A client that follows the master, with `failoverDetector` on. */
  connect(options?: ClientOptions): Redis;
  /** Waits until the sentinels agree on a running master: after a kill, its successor. */
  master(): Promise<RedisServer>;
  /** Restarts a node as a replica. After a plain restart, the sentinels take ten seconds to make it one. */
  rejoin(node: RedisServer): Promise<void>;
  /** Waits until every running node follows the master, and every sentinel could fail it over. */
  settled(): Promise<void>;
}

const NAME = "main";

export async function startSentinel(setup: SentinelSetup = {}): Promise<RedisSentinel> {
  const first = await startRedis(setup);
  const replicas = await startMany(setup.replicas ?? 2, setup, [`replicaof ${LOOPBACK} ${first.port}`]);
  // A sentinel looks for replicas when it starts, and then only every ten seconds.
  for (const replica of replicas) await until(() => isSyncedReplica(replica));
  const sentinels = await startMany(3, { ...setup, args: ["--sentinel"] }, watchConfig(first, setup));
  const nodes = [first, ...replicas];
  const running = (): RedisServer[] => nodes.filter((node) => node.running());
  const ask = <Reply>(question: string): Promise<Reply[]> =>
    Promise.all(sentinels.map((sentinel) => sentinel.call<Reply>("SENTINEL", question, NAME)));
  const clients: Redis[] = [];

  const deployment: RedisSentinel = {
    nodes,
    sentinels,
    env: { ...modeEnv("sentinel", sentinels), REDIS_SENTINEL_NAME: NAME },
    connect(options) {
      const { username, password, tls } = first.access;
      const client = new Redis({
        name: NAME,
        sentinels: sentinels.map(({ port }) => ({ host: LOOPBACK, port })),
        failoverDetector: true,
        ...first.access,
        sentinelUsername: username,
        sentinelPassword: password,
        sentinelTLS: tls,
        enableTLSForSentinelMode: Boolean(tls),
        ...options,
      }).on("error", () => {});
      clients.push(client);
      return client;
    },
    master: () =>
      until(async () => {
        const addresses = await ask<[host: string, port: string]>("GET-MASTER-ADDR-BY-NAME");
        return running().find((node) => addresses.every(([, port]) => Number(port) === node.port));
      }),
    async rejoin(node) {
      const { port } = await deployment.master();
      await node.restart();
      await node.call("REPLICAOF", LOOPBACK, port);
    },
    async settled() {
      const followers = running().length - 1;
      await until(async () => {
        const info = await (await deployment.master()).call("INFO", "replication");
        return (
          info.split("state=online").length - 1 === followers &&
          (await ask<string[][]>("REPLICAS")).every((known) => countUp(known) === followers) &&
          (await ask<string[][]>("SENTINELS")).every((known) => countUp(known) === 2)
        );
      });
    },
    flush: async () => (await deployment.master()).flush(),
    async stop() {
      for (const client of clients.splice(0)) client.disconnect();
      await stopAll([...sentinels, ...nodes]);
    },
  };
  await deployment.settled();
  return deployment;
}

/** Other flags do not count: `master_down` outlasts the failover that it was a vote for. */
function countUp(members: string[][]): number {
  const flags = members.map((fields) => `${fields[fields.indexOf("flags") + 1]}`);
  return flags.filter((list) => !/s_down|disconnected/.test(list)).length;
}

function watchConfig(
  master: RedisServer,
  { downAfterMs = 1000, username, password }: SentinelSetup,
): string[] {
  return [
    `monitor ${NAME} ${LOOPBACK} ${master.port} 2`,
    `down-after-milliseconds ${NAME} ${downAfterMs}`,
    // After a split vote, the next election comes at twice this time.
    `failover-timeout ${NAME} 2000`,
    ...(password ? [`auth-pass ${NAME} "${password}"`, `sentinel-pass "${password}"`] : []),
    ...(username ? [`auth-user ${NAME} ${username}`, `sentinel-user ${username}`] : []),
  ].map((line) => `sentinel ${line}`);
}
