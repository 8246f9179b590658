// A real PgBouncer in transaction mode, in front of one PostgreSQL database.
import { chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK, reservePort } from "./ports.js";
import { query } from "./postgres.js";
import { startProcess, tempDir } from "./processes.js";
import { postgresUser, programPath } from "./programs.js";

/** Returns the database's URL through the pooler, which ends with the test file. */
export async function startPgBouncer(databaseUrl: string, poolSize = 3): Promise<string> {
  const target = new URL(databaseUrl);
  const port = await reservePort();
  const dir = tempDir();
  const user = postgresUser();
  if (user) chownSync(dir, user.uid, user.gid);
  const config = [
    "[databases]",
    `* = host=${target.hostname} port=${target.port} user=${target.username}`,
    "[pgbouncer]",
    `listen_addr = ${LOOPBACK}`,
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "auth_type = any",
    "pool_mode = transaction",
    // Few connections, taken in turn, so that one client's transactions land on different ones.
    `default_pool_size = ${poolSize}`,
    "server_round_robin = 1",
  ];
  writeFileSync(join(dir, "pgbouncer.ini"), `${config.join("\n")}\n`);
  const url = Object.assign(target, { port }).href;
  const child = startProcess(programPath("pgbouncer"), ["pgbouncer.ini"], { ...user, cwd: dir });
  await child.ready(() => query(url, "select 1"));
  return url;
}
