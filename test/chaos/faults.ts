// What can go wrong, and the seeded schedule of when it does.
import { setTimeout as sleep } from "node:timers/promises";
import { queryMysql } from "../support/mysql.js";
import { query } from "../support/postgres.js";
import { type Random, seeded } from "../support/random.js";
import { LEASE_MS, type Rig, type RigOptions } from "./rig.js";

export interface Fault {
  readonly name: string;
  /** Faults of one lane take turns. The two lanes overlap. */
  readonly lane: "servers" | "store";
  /** Does the damage, and resolves once it is repaired. */
  strike(rig: Rig, random: Random): Promise<void>;
}

const RESPONSES_LOST = 10;

const pastTheLease = (random: Random): Promise<void> => sleep(LEASE_MS * 1.5 + random.below(LEASE_MS));

const SERVER_FAULTS: Fault[] = [
  {
    name: "server killed",
    lane: "servers",
    async strike(rig, random) {
      const { server } = random.pick(rig.hosts);
      await rig.kill(server);
      await server.restart();
    },
  },
  {
    name: "server paused",
    lane: "servers",
    async strike({ hosts }, random) {
      const { server } = random.pick(hosts);
      server.pause();
      await pastTheLease(random);
      server.resume();
    },
  },
  {
    name: "client connections cut",
    lane: "servers",
    async strike({ hosts }, random) {
      const { proxy } = random.pick(hosts);
      proxy.cut();
      for (let lost = 0; lost < RESPONSES_LOST; lost++) void proxy.dropNextResponse();
    },
  },
];

const REDIS_FAULTS: Fault[] = [
  { name: "Redis wiped", lane: "store", strike: ({ redis }) => redis.flush() },
  {
    name: "Redis connections cut",
    lane: "store",
    async strike({ redis }) {
      for (const master of await redis.masters()) {
        for (const type of ["normal", "pubsub"]) await master.call("CLIENT", "KILL", "TYPE", type);
      }
    },
  },
  {
    name: "Redis master killed",
    lane: "store",
    async strike({ redis }, random) {
      const master = random.pick(await redis.masters());
      await master.kill();
      await pastTheLease(random);
      await redis.revive(master);
      await redis.settled();
    },
  },
  {
    name: "Redis master frozen",
    lane: "store",
    async strike({ redis }, random) {
      const master = random.pick(await redis.masters());
      master.freeze();
      await pastTheLease(random);
      master.thaw();
      await redis.settled();
    },
  },
];

const POSTGRES_CUT: Fault = {
  name: "PostgreSQL connections cut",
  lane: "servers",
  async strike({ databaseUrl }) {
    const others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
    await query(databaseUrl, `select pg_terminate_backend(pid) from ${others}`);
  },
};

const MYSQL_CUT: Fault = {
  name: "MySQL connections cut",
  lane: "servers",
  async strike({ databaseUrl }) {
    const others =
      "select id from information_schema.processlist where db = database() and id <> connection_id()";
    const connections = await queryMysql<{ id: number }>(databaseUrl, others);
    // One may have closed meanwhile.
    await Promise.allSettled(connections.map(({ id }) => queryMysql(databaseUrl, `kill ${id}`)));
  },
};

const DATABASE_FAULTS = { sqlite: [], postgres: [POSTGRES_CUT], mysql: [MYSQL_CUT] };

/** They share the servers' lane: each needs PostgreSQL to be up, and so does a server that starts. */
const POSTGRES_STORE_FAULTS: Fault[] = [
  {
    name: "store's table emptied",
    lane: "servers",
    strike: async ({ databaseUrl }) => void (await query(databaseUrl, "truncate dedupe.dedupe_store")),
  },
  {
    name: "store's table locked",
    lane: "servers",
    async strike({ databaseUrl }) {
      await query(databaseUrl, `lock table dedupe.dedupe_store; select pg_sleep(${(2 * LEASE_MS) / 1000})`);
    },
  },
  { name: "PostgreSQL restarted", lane: "servers", strike: async ({ postgres }) => postgres?.restart() },
  {
    name: "PostgreSQL crashed",
    lane: "servers",
    async strike({ postgres }, random) {
      await postgres?.crash();
      await pastTheLease(random);
      await postgres?.restart();
    },
  },
];

export interface ScheduleOptions extends Pick<RigOptions, "database" | "postgresStore"> {
  seed: number;
  orders: number;
  faults: number;
}

/**
 * The faults, by the number of the order that each comes before. They are dealt like cards, so every
 * kind comes once before any comes twice. The first and last stretch of orders have none.
 */
export function schedule(
  { seed, orders, faults, database, postgresStore }: ScheduleOptions,
  more: Fault[] = [],
): Map<number, Fault> {
  const random = seeded(seed, "schedule");
  const ofStore = postgresStore ? POSTGRES_STORE_FAULTS : REDIS_FAULTS;
  const kinds = [...SERVER_FAULTS, ...ofStore, ...DATABASE_FAULTS[database], ...more];
  const stretch = Math.floor(orders / (faults + 2));
  const deck: Fault[] = [];
  return new Map(
    Array.from({ length: faults }, (_, index) => {
      if (deck.length === 0) deck.push(...random.shuffled(kinds));
      return [(index + 1) * stretch + random.below(stretch), deck.pop() as Fault];
    }),
  );
}
