// An empty PostgreSQL database that is deleted afterwards, so that the example cannot touch real data.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import pg from "pg";

export interface Database {
  url: string;
  remove(): unknown;
}

const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const NOBODY = 65534;

export async function throwAwayDatabase(): Promise<Database> {
  const serverUrl = process.env.DATABASE_URL?.trim();
  return serverUrl ? createOn(serverUrl) : startServer();
}

/** Stands for `prisma migrate deploy`, which downloads a program. The path is from this file's place in dist/. */
export async function migrate(url: string): Promise<void> {
  await run(
    url,
    readFileSync(new URL("../../prisma/migrations/0_init/migration.sql", import.meta.url), "utf8"),
  );
}

async function run(url: string, statements: string): Promise<void> {
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 10_000 });
  await pool.query(statements).finally(() => pool.end());
}

async function createOn(serverUrl: string): Promise<Database> {
  if (!/^postgres(ql)?:\/\//i.test(serverUrl)) {
    throw new Error("DATABASE_URL must start with postgres://. Unset it to use a temporary server.");
  }
  const name = `payments_example_${randomBytes(4).toString("hex")}`;
  await run(serverUrl, `CREATE DATABASE ${name}`).catch((error) => {
    throw new Error(`Cannot create a temporary database at DATABASE_URL: ${error.message || error.code}`);
  });
  return {
    url: Object.assign(new URL(serverUrl), { pathname: name }).href,
    remove: () => run(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`),
  };
}

function findPrograms(): string {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const folders = [
    ...(process.env.PATH?.split(delimiter) ?? []),
    ...versions.map((version) => join(DEBIAN_POSTGRES, version, "bin")),
  ];
  const server = folders.map((folder) => join(folder, "postgres")).find((path) => existsSync(path));
  if (server) return dirname(realpathSync(server));
  throw new Error(
    "This example needs PostgreSQL. Install it (apt-get install postgresql, or brew install postgresql), " +
      "or set DATABASE_URL to a server on which it may create a temporary database.",
  );
}

/** The server listens only on a socket in its own private folder. */
function startServer(): Database {
  const programs = findPrograms();
  const folder = mkdtempSync(join(tmpdir(), "payments-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const call = (program: string, ...args: string[]): unknown =>
    execFileSync(join(programs, program), ["-D", "data", ...args], { ...user, cwd: folder, stdio: "pipe" });

  call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  call("pg_ctl", "start", "-l", "log", "-o", `-h '' -p 5432 -k '${folder}'`);
  function remove(): void {
    process.off("exit", remove);
    call("pg_ctl", "stop", "-m", "immediate");
    rmSync(folder, { recursive: true });
  }
  // Nest ends the process if the app cannot start, and the server must not outlive that.
  process.on("exit", remove);
  return { url: `postgres://postgres@${encodeURIComponent(folder)}:5432/postgres`, remove };
}
