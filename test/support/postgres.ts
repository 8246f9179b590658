// A real PostgreSQL server on loopback. A test that does not stop it takes `newDatabase("postgres")` instead.
import { chownSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import pg from "pg";
import { LOOPBACK, reservePort } from "./ports.js";
import { type Child, startProcess, tempDir } from "./processes.js";
import { postgresUser, programPath } from "./programs.js";
import { until } from "./until.js";

export interface Postgres {
  readonly port: number;
  /** Makes an empty database and returns its URL. */
  createDatabase(): Promise<string>;
  /** What the server has logged since it last started. */
  log(): string;
  /** Ends every connection and shuts down. */
  stop(): Promise<void>;
  /** Ends at once, as in a crash: commits that did not wait for the disk may be lost. */
  crash(): Promise<void>;
  /** Stops the server if it runs, and starts it on the same port, with its data. */
  restart(): Promise<void>;
}

/** `args` go to `postgres`, such as `["-c", "max_connections=20"]`. */
export async function startPostgres({ args = [] }: { args?: string[] } = {}): Promise<Postgres> {
  const bin = dirname(realpathSync(programPath("postgres")));
  const port = await reservePort();
  const dir = tempDir();
  const user = postgresUser();
  if (user) chownSync(dir, user.uid, user.gid);
  const run = (name: string, nameArgs: string[]): Child =>
    startProcess(join(bin, name), ["-D", "data", ...nameArgs], { ...user, cwd: dir });
  const urlOf = (database: string): string => `postgres://postgres@${LOOPBACK}:${port}/${database}`;
  let child: Child;
  let databases = 0;

  async function launch(): Promise<void> {
    child = run("postgres", ["-h", LOOPBACK, "-p", `${port}`, "-k", "", ...args]);
    await child.ready(() => query(urlOf("postgres"), "select 1"));
  }
  async function stop(): Promise<void> {
    await child.end("SIGINT");
  }

  const initdb = run("initdb", ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]);
  if ((await initdb.exited) !== 0) throw new Error(`initdb failed:\n${initdb.output()}`);
  await launch();
  return {
    port,
    async createDatabase() {
      const name = `test_${++databases}`;
      await query(urlOf("postgres"), `create database ${name}`);
      return urlOf(name);
    },
    log: () => child.output(),
    stop,
    crash: async () => void (await child.end("SIGQUIT")),
    restart: () => stop().then(launch),
  };
}

/** One statement on a connection of its own. */
export async function query<Row extends object>(url: string, sql: string): Promise<Row[]> {
  const client = new pg.Client(url);
  try {
    await client.connect();
    return (await client.query<Row>(sql)).rows;
  } finally {
    await client.end();
  }
}

/**
 * How many connections to the database wait for a lock. It asks on a connection of its own,
 * since `pg_stat_activity` does not change within a transaction.
 */
export async function countLockWaiters(url: string): Promise<number> {
  const waiting =
    "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
  return (await query(url, waiting)).length;
}

/** Resolves once a transaction has been rolled back, as that of a call which asks for a locked key is. */
export async function turnedAway(url: string): Promise<void> {
  const rolledBack =
    "select from pg_stat_activity where datname = current_database() and query ~* '^rollback'";
  await until(async () => (await query(url, rolledBack)).length > 0);
}

/** Resolves once `count` connections to the database wait for a lock. */
export async function lockWaiters(url: string, count: number): Promise<void> {
  await until(async () => (await countLockWaiters(url)) === count);
}
