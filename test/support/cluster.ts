// A Redis Cluster of three masters, with failover and slot migration.
import { Cluster, type ClusterOptions } from "ioredis";
import { LOOPBACK } from "./ports.js";
import {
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

export interface ClusterSetup extends RedisSetup {
  /** Per master. */
  replicas?: number;
  nodeTimeoutMs?: number;
}

export interface RedisCluster extends RedisDeployment {
  readonly nodes: RedisServer[];
  connect(options?: ClusterOptions): Cluster;
  masters(): Promise<RedisServer[]>;
  masterOf(slot: number): Promise<RedisServer>;
  /** Marks the slot as on its way to another master, and leaves its keys where they are. */
  beginMigration(slot: number): Promise<Migration>;
  /** Waits until every node is up, knows the others and has a role; all must be running. */
  settled(): Promise<void>;
}

export interface Migration {
  readonly source: RedisServer;
  readonly target: RedisServer;
  /** Moves up to `count` keys, by default all. */
  moveKeys(count?: number): Promise<void>;
  /** Moves the remaining keys and hands the slot over. */
  finish(): Promise<void>;
}

type SlotRange = [first: number, last: number, master: [host: string, port: number]];

const MASTERS = 3;
const SLOTS = 16_384;
const ALL_KEYS = 1_000_000;

export async function startCluster(setup: ClusterSetup = {}): Promise<RedisCluster> {
  const { replicas = 0, nodeTimeoutMs = 1500 } = setup;
  const nodes = await startMany(MASTERS * (1 + replicas), setup, [
    "cluster-enabled yes",
    `cluster-node-timeout ${nodeTimeoutMs}`,
    "cluster-replica-validity-factor 0",
  ]);
  const clients: Cluster[] = [];
  const anyRunning = (): RedisServer => nodes.find((node) => node.running()) as RedisServer;
  const slotRanges = (): Promise<SlotRange[]> => anyRunning().call("CLUSTER", "SLOTS");
  const owners = (ranges: SlotRange[]): RedisServer[] =>
    nodes.filter((node) => ranges.some(([, , [, port]]) => port === node.port));

  const cluster: RedisCluster = {
    nodes,
    env: modeEnv("cluster", nodes.slice(0, MASTERS)),
    connect(options) {
      const seeds = nodes.map(({ port }) => ({ host: LOOPBACK, port }));
      const redisOptions = { ...nodes[0]?.access, ...options?.redisOptions };
      const client = new Cluster(seeds, { ...options, redisOptions }).on("error", () => {});
      clients.push(client);
      return client;
    },
    masters: async () => owners(await slotRanges()),
    masterOf: (slot) =>
      until(
        async () => owners((await slotRanges()).filter(([first, last]) => first <= slot && slot <= last))[0],
      ),
    beginMigration: async (slot) =>
      beginMigration(slot, await cluster.masterOf(slot), await cluster.masters()),
    async settled() {
      await until(async () => {
        const masters = await cluster.masters();
        const states = nodes.map(
          async (node) =>
            (await seesHealthyCluster(node, nodes.length)) &&
            (masters.includes(node) || isSyncedReplica(node)),
        );
        return (await Promise.all(states)).every(Boolean);
      });
    },
    async flush() {
      await Promise.all((await cluster.masters()).map((master) => master.flush()));
    },
    async stop() {
      for (const client of clients.splice(0)) client.disconnect();
      await stopAll(nodes);
    },
  };
  await form(nodes);
  await cluster.settled();
  return cluster;
}

/** One address with slots behind it, as hosted Redis has: a cluster-enabled server that holds them all. */
export async function startSlottedRedis(setup: RedisSetup = {}): Promise<RedisServer> {
  const server = await startRedis(setup, ["cluster-enabled yes"]);
  await server.call("CLUSTER", "ADDSLOTS", ...Array(SLOTS).keys());
  await until(async () => (await server.call("CLUSTER", "INFO")).includes("cluster_state:ok"));
  return server;
}

async function form(nodes: RedisServer[]): Promise<void> {
  for (const [index, node] of nodes.entries()) {
    await node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1);
    const slots = [...Array(SLOTS).keys()].filter((slot) => Math.floor((slot * MASTERS) / SLOTS) === index);
    if (slots.length > 0) await node.call("CLUSTER", "ADDSLOTS", ...slots);
    for (const other of nodes.slice(0, index)) await node.call("CLUSTER", "MEET", LOOPBACK, other.port);
  }
  for (const [index, replica] of nodes.slice(MASTERS).entries()) {
    const masterId = await idOf(nodes[index % MASTERS] as RedisServer);
    await until(() => replica.call("CLUSTER", "REPLICATE", masterId));
  }
}

async function seesHealthyCluster(node: RedisServer, size: number): Promise<boolean> {
  const members = (await node.call("CLUSTER", "NODES")).trim().split("\n");
  return (
    (await node.call("CLUSTER", "INFO")).includes("cluster_state:ok") &&
    members.length === size &&
    members.filter((line) => line.includes("master")).length === MASTERS &&
    !members.some((line) => /fail|handshake/.test(line))
  );
}

async function beginMigration(slot: number, source: RedisServer, masters: RedisServer[]): Promise<Migration> {
  const [target, ...others] = masters.filter((master) => master !== source) as [
    RedisServer,
    ...RedisServer[],
  ];
  const targetId = await idOf(target);
  await target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", await idOf(source));
  await source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", targetId);

  async function moveKeys(count = ALL_KEYS): Promise<void> {
    const keys = await source.call<string[]>("CLUSTER", "GETKEYSINSLOT", slot, count);
    const { username = "default", password } = target.access;
    const login = password ? ["AUTH2", username, password] : [];
    if (keys.length > 0)
      await source.call("MIGRATE", LOOPBACK, target.port, "", 0, 10_000, ...login, "KEYS", ...keys);
  }
  async function finish(): Promise<void> {
    await moveKeys();
    for (const master of [target, source, ...others]) {
      await master.call("CLUSTER", "SETSLOT", slot, "NODE", targetId);
    }
  }
  return { source, target, moveKeys, finish };
}

function idOf(node: RedisServer): Promise<string> {
  return node.call("CLUSTER", "MYID");
}
