// Reads what a server wrote, without going through the server.
import { join } from "node:path";
import Database from "better-sqlite3";
import { query } from "./postgres.js";
import { tempDir } from "./processes.js";

/** A `DATABASE_URL` for a SQLite file that does not exist yet. */
export function newSqlitePath(): string {
  return join(tempDir(), "app.db");
}

export async function readRows<Row extends object>(databaseUrl: string, sql: string): Promise<Row[]> {
  if (databaseUrl.startsWith("postgres://")) return query(databaseUrl, sql);
  const db = new Database(databaseUrl, { fileMustExist: true });
  try {
    return db.prepare<[], Row>(sql).all();
  } finally {
    db.close();
  }
}
