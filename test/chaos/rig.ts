// Everything that a chaos run breaks: built servers behind proxies, a Redis topology and a database.
import { newSqlitePath } from "../support/database.js";
import { startMysql } from "../support/mysql.js";
import { type Postgres, startPostgres } from "../support/postgres.js";
import { startProxy, type TcpProxy } from "../support/proxy.js";
import { type Server, startServer } from "../support/server.js";
import { NO_REDIS, TOPOLOGIES, type Topology } from "./topologies.js";

export const DATABASES = ["sqlite", "postgres", "mysql"] as const;

/** Short, so that many pauses past it fit into one run. */
export const LEASE_MS = 1000;

export interface RigOptions {
  topology: keyof typeof TOPOLOGIES;
  database: (typeof DATABASES)[number];
  servers: number;
  ledger: boolean;
  /** The database is the store too, and there is no Redis. */
  postgresStore?: boolean;
  /** The build of another commit, on which the servers start. */
  oldRoot?: string;
}

/** What the faults need of a server process. */
export type Target = Pick<
  Server,
  "port" | "url" | "child" | "output" | "pause" | "resume" | "kill" | "restart"
> &
  Partial<Pick<Server, "stop" | "deploy">>;

/** Starts one server with the rig's settings. */
export type Launch = (env: Record<string, string>) => Promise<Target>;

export interface Host {
  readonly server: Target;
  readonly proxy: TcpProxy;
  /** The GraphQL endpoint, through the proxy. */
  readonly url: string;
}

export interface Rig {
  readonly hosts: Host[];
  readonly redis: Topology;
  readonly postgres: Postgres | undefined;
  readonly databaseUrl: string;
  /** The last output of each server process that ended without being killed. */
  readonly crashes: string[];
  kill(server: Target): Promise<void>;
  stop(): Promise<void>;
}

const preload = (entry: string, folder: string): string =>
  `--import=${new URL(`preload.js?entry=${entry}&folder=${folder}`, import.meta.url)}`;

export async function startRig(
  { topology, database, servers, ledger, postgresStore, oldRoot }: RigOptions,
  launch: Launch = (env) => startServer(env, undefined, oldRoot),
): Promise<Rig> {
  const [redis, postgres, mysql] = await Promise.all([
    postgresStore ? NO_REDIS : TOPOLOGIES[topology](),
    // No fault crashes the machine, so waiting for the disk would only slow the run.
    database === "postgres" ? startPostgres({ args: ["-c", "fsync=off"] }) : undefined,
    database === "mysql" ? startMysql() : undefined,
  ]);
  const databaseUrl = (await (postgres ?? mysql)?.createDatabase()) ?? newSqlitePath();
  const env = {
    ...redis.env,
    DATABASE_URL: databaseUrl,
    LEASE_MS: `${LEASE_MS}`,
    LOG_LEVEL: "error",
    NODE_OPTIONS: [
      ...(ledger ? [] : [preload("drizzle", "no-ledger")]),
      ...(postgresStore ? [preload("index", "postgres-store")] : []),
    ].join(" "),
  };
  const hosts = await Promise.all(Array.from({ length: servers }, () => launch(env).then(behindProxy)));
  const crashes: string[] = [];

  async function kill(server: Target): Promise<void> {
    if (!server.child().running()) crashes.push(server.output().slice(-2000));
    await server.kill();
  }
  async function stop(): Promise<void> {
    await Promise.all(hosts.flatMap(({ server, proxy }) => [kill(server), proxy.stop()]));
    await Promise.all([redis.stop(), postgres?.stop(), mysql?.stop()]);
  }
  return { hosts, redis, postgres, databaseUrl, crashes, kill, stop };
}

async function behindProxy(server: Target): Promise<Host> {
  const proxy = await startProxy(server.port);
  return { server, proxy, url: proxy.reroute(server.url) };
}
