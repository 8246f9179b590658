import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, text } from "drizzle-orm/pg-core";
import pg from "pg";
import { postgresLedger } from "../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../stack.js";

const sales = pgTable("sales", { item: text() });

export function connect({ url, connections }: Target): Client {
  const db = drizzle(new pg.Pool({ connectionString: url, max: connections }));
  return {
    ledger: postgresLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }),
    raw: async (tx, sql) => (await tx.execute(sql)).rows,
    close: () => db.$client.end(),
  };
}
