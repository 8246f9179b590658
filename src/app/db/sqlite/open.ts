import { accessSync, constants, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { migrate } from "drizzle-orm/better-sqlite3/migrator";
import { sqliteLedger } from "../../../dedupe/drizzle.js";
import { reasonOf, rootCause } from "../../log.js";
import { packaged } from "../../packaged.js";
import type { Database } from "../repository.js";
import { isBusy, retryWhileBusy } from "./busy.js";
import { sqliteOrders } from "./orders.js";
import { sqliteUsers } from "./users.js";

async function prepare(client: Sqlite.Database): Promise<void> {
  await retryWhileBusy(() => {
    client.pragma("journal_mode = WAL");
    client.pragma("synchronous = FULL");
  });
  // Drizzle reads what has been applied before it takes the write lock, so a process that starts beside
  // another may repeat a migration and fail. Its next try sees the other's work.
  const applied = (): unknown => client.pragma("data_version", { simple: true });
  let before: unknown;
  await retryWhileBusy(
    () => {
      before = applied();
      migrate(drizzle(client), { migrationsFolder: packaged("drizzle/sqlite") });
    },
    (error) => isBusy(error) || applied() !== before,
  );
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

export async function openSqlite(path: string): Promise<Database> {
  const client = await connect(path);
  const db = drizzle(client);
  const ledger = sqliteLedger(db);
  return {
    users: sqliteUsers(db),
    orders: sqliteOrders(db, ledger),
    ledger,
    ping: () => retryWhileBusy(() => client.pragma("schema_version")),
    isOutage: (error) => /^SQLITE_(BUSY|FULL|IOERR)/.test(rootCause(error).code ?? ""),
    close: async () => void client.close(),
  };
}
