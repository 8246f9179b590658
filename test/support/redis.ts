// One real Redis server on loopback, and the ways to break it. The topologies are built from these.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis, type RedisOptions } from "ioredis";
import { LOOPBACK, reservePort } from "./ports.js";
import { type Child, startProcess, tempDir } from "./processes.js";
import { programPath, type RedisBuild } from "./programs.js";

export interface RedisSetup {
  build?: RedisBuild;
  /** More command-line arguments, such as `["--maxmemory", "2mb"]`. */
  args?: string[];
  password?: string;
  /** Makes `password` this ACL user's, and turns the default user off. */
  username?: string;
  tls?: boolean;
}

/** What a single server and every topology have in common. */
export interface RedisDeployment {
  /** The settings that point the GraphQL server here. */
  readonly env: Record<string, string>;
  /** Empties every master. */
  flush(): Promise<void>;
  /** Also disconnects the clients made by `connect`. */
  stop(): Promise<void>;
}

export type ClientOptions = Omit<RedisOptions, "replyMapping">;

export interface RedisServer extends RedisDeployment {
  readonly port: number;
  readonly url: string;
  /** Credentials and TLS trust, as ioredis options. */
  readonly access: Pick<RedisOptions, "username" | "password" | "tls">;
  /** A new client, whose connection errors are not printed. */
  connect(options?: ClientOptions): Redis;
  /** One command on a connection of its own. */
  call<Reply = string>(command: string, ...args: (string | number)[]): Promise<Reply>;
  running(): boolean;
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it on the same port, without its data. */
  restart(): Promise<void>;
  freeze(): void;
  thaw(): void;
}

let certificate: { cert: string; key: string } | undefined;

/** `config` holds further lines for the configuration file. */
export async function startRedis(setup: RedisSetup = {}, config: string[] = []): Promise<RedisServer> {
  const { build = "redis", args = [], username, password } = setup;
  const port = await reservePort();
  const dir = tempDir();
  const ca = setup.tls ? loopbackCertificate().cert : undefined;
  const access = { username, password, tls: ca ? { ca: readFileSync(ca) } : undefined };
  const url = urlOf(port, setup);
  const clients: Redis[] = [];
  let child: Child;

  const server: RedisServer = {
    port,
    url,
    access,
    env: { REDIS_URL: url, ...(ca && { NODE_EXTRA_CA_CERTS: ca }) },
    connect(options) {
      const client = new Redis({ host: LOOPBACK, port, ...access, ...options }).on("error", () => {});
      clients.push(client);
      return client;
    },
    async call<Reply>(command: string, ...commandArgs: (string | number)[]) {
      const once = { retryStrategy: () => null, enableReadyCheck: false, commandTimeout: 10_000 };
      const client = new Redis({ host: LOOPBACK, port, protocol: 2, ...access, ...once });
      try {
        return (await client.on("error", () => {}).call(command, ...commandArgs)) as Reply;
      } finally {
        if (client.status !== "end") client.disconnect();
      }
    },
    flush: async () => void (await server.call("FLUSHALL")),
    running: () => child.running(),
    kill: async () => void (await child.end("SIGKILL")),
    async restart() {
      await server.kill();
      // Replication leaves a snapshot behind.
      rmSync(join(dir, "dump.rdb"), { force: true });
      await launch();
    },
    freeze: () => child.signal("SIGSTOP"),
    thaw: () => child.signal("SIGCONT"),
    async stop() {
      for (const client of clients.splice(0)) client.disconnect();
      await server.kill();
    },
  };

  async function launch(): Promise<void> {
    child = startProcess(programPath(build), [join(dir, "redis.conf"), ...args], { cwd: dir });
    await child.ready(() => server.call("PING"));
  }

  const basics = [`bind ${LOOPBACK}`, 'save ""', "repl-diskless-sync-delay 0"];
  const lines = [...basics, ...listenConfig(port, setup), ...loginConfig(setup), ...config];
  writeFileSync(join(dir, "redis.conf"), lines.join("\n"));
  await launch();
  return server;
}

/** The settings that point the GraphQL server at several servers in the given mode. */
export function modeEnv(mode: string, servers: RedisServer[]): Record<string, string> {
  return { ...servers[0]?.env, REDIS_MODE: mode, REDIS_URL: servers.map(({ url }) => url).join(",") };
}

export function startMany(count: number, setup: RedisSetup, config?: string[]): Promise<RedisServer[]> {
  return Promise.all(Array.from({ length: count }, () => startRedis(setup, config)));
}

export async function stopAll(servers: RedisServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()));
}

export async function isSyncedReplica(server: RedisServer): Promise<boolean> {
  return (await server.call("INFO", "replication")).includes("master_link_status:up");
}

function urlOf(port: number, { tls, username = "", password }: RedisSetup): string {
  const login = password ? `${encodeURIComponent(username)}:${encodeURIComponent(password)}@` : "";
  return `${tls ? "rediss" : "redis"}://${login}${LOOPBACK}:${port}`;
}

function listenConfig(port: number, { tls }: RedisSetup): string[] {
  if (!tls) return [`port ${port}`];
  const { cert, key } = loopbackCertificate();
  const files = [`tls-cert-file "${cert}"`, `tls-key-file "${key}"`, `tls-ca-cert-file "${cert}"`];
  const links = ["tls-auth-clients no", "tls-replication yes", "tls-cluster yes"];
  return ["port 0", `tls-port ${port}`, ...files, ...links];
}

function loginConfig({ username, password }: RedisSetup): string[] {
  if (!password) return [];
  const user = username
    ? ["user default off", `user ${username} on ">${password}" ~* &* +@all`, `masteruser ${username}`]
    : [`requirepass "${password}"`];
  return [...user, `masterauth "${password}"`];
}

export function loopbackCertificate(): { cert: string; key: string } {
  if (!certificate) {
    const dir = tempDir();
    const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=localhost`;
    const names = ["-addext", `subjectAltName=IP:${LOOPBACK},DNS:localhost`];
    execFileSync("openssl", [...request.split(" "), ...names], { cwd: dir, stdio: "pipe" });
    certificate = { cert: join(dir, "cert.pem"), key: join(dir, "key.pem") };
  }
  return certificate;
}
