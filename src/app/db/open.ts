import type { Logger } from "../log.js";
import type { Settings } from "../settings.js";
import type { Database } from "./repository.js";

/** Loads only the driver that is needed. */
export async function openDatabase(
  { dialect, location }: Settings["DATABASE_URL"],
  log: Logger,
): Promise<Database> {
  return dialect === "postgres"
    ? (await import("./postgres/open.js")).openPostgres(location, log)
    : (await import("./sqlite/open.js")).openSqlite(location);
}
