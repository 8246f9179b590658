// A real MySQL server on loopback. Its driver is one of the packages in test/stacks.
import { createRequire } from "node:module";
import { join } from "node:path";
import { LOOPBACK, reservePort } from "./ports.js";
import { startProcess, tempDir } from "./processes.js";
import { programPath } from "./programs.js";

export interface Mysql {
  /** Makes an empty database and returns its URL. */
  createDatabase(): Promise<string>;
  stop(): Promise<void>;
}

/** No test crashes this server, so it need not wait for the disk. */
const SETTINGS = [
  "--skip-log-bin",
  "--performance-schema=OFF",
  "--innodb-doublewrite=OFF",
  "--innodb-flush-log-at-trx-commit=0",
  "--innodb-flush-method=nosync",
  "--innodb-redo-log-capacity=32M",
  "--max-connections=1000",
];

/** `args` go to `mysqld`, and outrank the settings above. */
export async function startMysql({ args = [] }: { args?: string[] } = {}): Promise<Mysql> {
  const port = await reservePort();
  const dir = tempDir();
  const asRoot = process.getuid?.() === 0 ? ["--user=root"] : [];
  const common = ["--no-defaults", `--datadir=${join(dir, "data")}`, ...asRoot, ...SETTINGS];
  const run = (...flags: string[]) => startProcess(programPath("mysql"), [...common, ...flags], { cwd: dir });
  const urlOf = (database: string): string => `mysql://root@${LOOPBACK}:${port}/${database}`;
  let databases = 0;

  const initialize = run("--initialize-insecure");
  if ((await initialize.exited) !== 0) throw new Error(`mysqld failed:\n${initialize.output()}`);
  const socket = `--socket=${join(dir, "socket")}`;
  const child = run(`--bind-address=${LOOPBACK}`, `--port=${port}`, socket, "--mysqlx=OFF", ...args);
  await child.ready(() => queryMysql(urlOf("mysql"), "select 1"));
  return {
    async createDatabase() {
      const name = `test_${++databases}`;
      await queryMysql(urlOf("mysql"), `create database ${name}`);
      return urlOf(name);
    },
    stop: async () => void (await child.end("SIGKILL")),
  };
}

/** The module `mysql2/promise`, loaded only when asked for: tests without MySQL need no test/stacks. */
export function mysqlDriver() {
  return createRequire(new URL("../stacks/package.json", import.meta.url))("mysql2/promise");
}

/** One statement on a connection of its own. */
export async function queryMysql<Row extends object>(url: string, sql: string): Promise<Row[]> {
  const connection = await mysqlDriver().createConnection(url);
  try {
    return (await connection.query(sql))[0];
  } finally {
    await connection.end();
  }
}
