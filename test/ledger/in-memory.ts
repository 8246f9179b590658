import Database from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { sqliteLedger } from "../../src/dedupe/drizzle.js";
import { ledgerSql } from "../../src/dedupe/sql.js";

/** A ledger on a database in memory. */
export function newLedger() {
  const sqlite = new Database(":memory:");
  for (const statement of ledgerSql("sqlite")) sqlite.exec(statement);
  return sqliteLedger(drizzle(sqlite));
}
