import { drizzle } from "drizzle-orm/better-sqlite3";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { sqliteLedger } from "../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../stack.js";

const sales = sqliteTable("sales", { item: text() });

export function connect({ url }: Target): Client {
  const db = drizzle(url);
  return {
    ledger: sqliteLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }).run(),
    raw: (tx, sql) => (sql.startsWith("select") ? tx.all(sql) : tx.run(sql)),
    close: () => db.$client.close(),
  };
}
