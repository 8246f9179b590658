import { accessSync, constants, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { sqliteLedger } from "../../../dedupe/drizzle.js";
import type { WriteFault } from "../../health.js";
import { reasonOf, rootCause } from "../../log.js";
import type { DatabaseDriver } from "../repository.js";
import { isBusy, retryWhileBusy } from "./busy.js";
import { migrate } from "./migrate.js";
import { sqliteOrders } from "./orders.js";
import { sqliteUsers } from "./users.js";

async function prepare(client: Sqlite.Database): Promise<void> {
  await retryWhileBusy(() => {
    client.pragma("journal_mode = WAL");
    client.pragma("synchronous = FULL");
  });
  await retryWhileBusy(() => migrate(client));
}

/** A database in memory needs no file, so only better-sqlite3's native code can make it fail. */
function assertDriverIsBuilt(): void {
  try {
    new Sqlite(":memory:").close();
  } catch (error) {
    const [reason] = reasonOf(error).split("\n");
    throw new Error(
      `better-sqlite3 is not built for this Node.js (${reason?.replace(/\.? Tried:$/, "")}). Run \`npm rebuild better-sqlite3\`. ` +
        'From npm 12 on, first allow its install script in your package.json: "allowScripts": { "better-sqlite3": true }.',
    );
  }
}

/** Commits the file's header unchanged: a real write, which needs no table of its own. */
function probe(client: Sqlite.Database): void {
  const rewriteHeader = client.transaction(() => {
    client.pragma(`user_version = ${client.pragma("user_version", { simple: true })}`);
  });
  try {
    rewriteHeader.immediate();
  } catch (error) {
    // Another process is writing, which is no fault.
    if (!isBusy(error)) throw error;
  }
}

function writeFaultOf(error: unknown): WriteFault | undefined {
  const { code = "" } = rootCause(error);
  if (code.startsWith("SQLITE_READONLY")) return "read-only";
  // SQLite reports a quota, or a limit on a file's size, as a failed write.
  return code === "SQLITE_FULL" || code === "SQLITE_IOERR_WRITE" ? "full" : undefined;
}

async function connect(path: string): Promise<Sqlite.Database> {
  let client: Sqlite.Database | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true });
    client = new Sqlite(path, { timeout: 0 });
    // SQLite opens a file that it cannot write without complaint.
    if (!client.memory) accessSync(path, constants.W_OK);
    await prepare(client);
    return client;
  } catch (error) {
    client?.close();
    throw new Error(
      `Cannot use the SQLite file ${resolve(path)}: ${reasonOf(error)}. DATABASE_URL must name a database in a writable folder.`,
    );
  }
}

export async function openSqlite(path: string): Promise<DatabaseDriver> {
  assertDriverIsBuilt();
  const client = await connect(path);
  const db = drizzle(client);
  const ledger = sqliteLedger(db);
  return {
    users: sqliteUsers(db),
    orders: sqliteOrders(db, ledger),
    ledger,
    probe: async () => probe(client),
    writeFaultOf,
    isOutage: (error) => /^SQLITE_(BUSY|FULL|IOERR|READONLY)/.test(rootCause(error).code ?? ""),
    close: async () => void client.close(),
  };
}
