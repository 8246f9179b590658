// Empty databases, and a way to read what a server wrote without going through the server.
import { join } from "node:path";
import Database from "better-sqlite3";
import { queryMysql } from "./mysql.js";
import { query } from "./postgres.js";
import { tempDir } from "./processes.js";
import { sharedDatabase } from "./shared-databases.js";

/** A `DATABASE_URL` for a SQLite file that does not exist yet. */
export function newSqlitePath(): string {
  return join(tempDir(), "app.db");
}

/** The URL of an empty database on the test run's shared server, or the path of a new SQLite file. */
export async function newDatabase(dialect: "postgres" | "mysql" | "sqlite"): Promise<string> {
  return dialect === "sqlite" ? newSqlitePath() : sharedDatabase(dialect);
}

export async function readRows<Row extends object>(databaseUrl: string, sql: string): Promise<Row[]> {
  if (databaseUrl.startsWith("postgres://")) return query(databaseUrl, sql);
  if (databaseUrl.startsWith("mysql://")) return queryMysql(databaseUrl, sql);
  const db = new Database(databaseUrl, { fileMustExist: true });
  try {
    return db.prepare<[], Row>(sql).all();
  } finally {
    db.close();
  }
}
