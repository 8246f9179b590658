import type { Logger } from "../log.js";
import type { Settings } from "../settings.js";
import { withHealthCheck } from "./health.js";
import type { Database } from "./repository.js";

/** Loads only the driver that is needed. */
export async function openDatabase(
  { dialect, location }: Settings["DATABASE_URL"],
  log: Logger,
): Promise<Database> {
  const driver =
    dialect === "postgres"
      ? await (await import("./postgres/open.js")).openPostgres(location, log)
      : await (await import("./sqlite/open.js")).openSqlite(location);
  return withHealthCheck(driver);
}
