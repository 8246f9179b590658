// The 1.0 line of Drizzle, on its drivers other than pg.
import { drizzle as onSqlite } from "drizzle-orm-1/better-sqlite3";
import { mysqlTable, text as mysqlText } from "drizzle-orm-1/mysql-core";
import { drizzle as onMysql } from "drizzle-orm-1/mysql2";
import { pgTable, text as pgText } from "drizzle-orm-1/pg-core";
import { drizzle as onPostgresJs } from "drizzle-orm-1/postgres-js";
import { sqliteTable, text } from "drizzle-orm-1/sqlite-core";
import { createPool } from "mysql2/promise";
import postgres from "postgres";
import { mysqlLedger, postgresLedger, sqliteLedger } from "../../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../../../ledger/stack.js";

export function connect({ url, dialect, connections }: Target): Client {
  if (dialect === "sqlite") {
    const db = onSqlite(url);
    const sales = sqliteTable("sales", { item: text() });
    return {
      ledger: sqliteLedger(db),
      db,
      insert: (tx, item) => tx.insert(sales).values({ item }).run(),
      raw: (tx, sql) => (sql.startsWith("select") ? tx.all(sql) : tx.run(sql)),
      close: () => db.$client.close(),
    };
  }
  const isMysql = dialect === "mysql";
  const db = isMysql
    ? onMysql({ client: createPool({ uri: url, connectionLimit: connections }) })
    : onPostgresJs({ client: postgres(url, { max: connections }) });
  const sales = isMysql ? mysqlTable("sales", { item: mysqlText() }) : pgTable("sales", { item: pgText() });
  return {
    ledger: isMysql ? mysqlLedger(db) : postgresLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }),
    raw: (tx, sql) => tx.execute(sql).then((result) => (isMysql ? result[0] : [...result])),
    close: () => db.$client.end(),
  };
}
