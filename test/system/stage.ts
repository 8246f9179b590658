// A Redis and a database of its own for each test, and the processes that use them.
import Sqlite from "better-sqlite3";
import { afterAll, onTestFinished } from "vitest";
import { newSqlitePath, readRows } from "../support/database.js";
import { type Postgres, query, startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { type RedisServer, startRedis } from "../support/redis.js";
import { type Server, startServer } from "../support/server.js";
import { startWorker, type Worker, type WorkerSetup } from "./worker.js";

export type Dialect = "sqlite" | "postgres";

export const DIALECTS: Dialect[] = missing("postgres") ? ["sqlite"] : ["sqlite", "postgres"];

export interface Stage {
  readonly redis: RedisServer;
  readonly databaseUrl: string;
  /** The orders in the database. */
  orders(): Promise<{ id: string }[]>;
  /** The time left of each key in Redis. */
  ttlsMs(): Promise<number[]>;
}

/** Long enough that a busy machine loses no lease by itself. */
export const LEASE_MS = 1500;

const WORKER_TABLES = `
  create table orders (id text primary key, item text not null);
  create table dedupe_claims (
    digest text primary key, fingerprint text not null, result text, expires_at bigint, sweep_at bigint
  )`;

let postgres: Promise<Postgres> | undefined;
afterAll(async () => (await postgres)?.stop());

export async function newDatabase(dialect: Dialect): Promise<string> {
  if (dialect === "sqlite") return newSqlitePath();
  postgres ??= startPostgres();
  return (await postgres).createDatabase();
}

async function newStage(dialect: Dialect): Promise<Stage> {
  const [redis, databaseUrl] = await Promise.all([startRedis(), newDatabase(dialect)]);
  onTestFinished(redis.stop);
  return {
    redis,
    databaseUrl,
    orders: () => readRows(databaseUrl, "select cast(id as text) as id from orders order by orders.id"),
    async ttlsMs() {
      const keys = await redis.call<string[]>("KEYS", "*");
      return Promise.all(keys.map((key) => redis.call<number>("PTTL", key)));
    },
  };
}

export async function serverFor(env: Record<string, string>): Promise<Server> {
  const server = await startServer(env);
  onTestFinished(server.kill);
  return server;
}

/** Two built servers, A and B. */
export async function twoServers(dialect: Dialect): Promise<Stage & { a: Server; b: Server }> {
  const stage = await newStage(dialect);
  const env = { ...stage.redis.env, DATABASE_URL: stage.databaseUrl };
  const [a, b] = await Promise.all([serverFor(env), serverFor(env)]);
  return { ...stage, a, b };
}

type WorkerOptions = Partial<Omit<WorkerSetup, "databaseUrl" | "redisUrl">>;

/** Two workers, A and B. By default a duplicate waits for the holder as long as it takes, and is replayed. */
export async function twoWorkers(
  dialect: Dialect,
  options: WorkerOptions = {},
): Promise<Stage & { a: Worker; b: Worker }> {
  const stage = await newStage(dialect);
  const { redis, databaseUrl } = stage;
  if (dialect === "postgres") await query(databaseUrl, WORKER_TABLES);
  else new Sqlite(databaseUrl).exec(`pragma journal_mode = wal; ${WORKER_TABLES}`).close();

  async function worker(): Promise<Worker> {
    const started = await startWorker({
      redisUrl: redis.url,
      databaseUrl,
      rule: "ttlMs: 600000, onDuplicate: REPLAY, waitMs: 40000",
      leaseMs: LEASE_MS,
      timeoutMs: 1000,
      withLedger: true,
      ...options,
    });
    onTestFinished(async () => void (await started.child.end("SIGKILL")));
    return started;
  }
  const [a, b] = await Promise.all([worker(), worker()]);
  return { ...stage, a, b };
}
