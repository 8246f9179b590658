import { drizzle } from "drizzle-orm-1/node-postgres";
import { pgTable, text } from "drizzle-orm-1/pg-core";
import pg from "pg";
import { postgresLedger } from "../../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../../../ledger/stack.js";

const sales = pgTable("sales", { item: text() });

export function connect({ url, connections }: Target): Client {
  const db = drizzle({ client: new pg.Pool({ connectionString: url, max: connections }) });
  return {
    ledger: postgresLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }),
    raw: async (tx, sql) => (await tx.execute(sql)).rows,
    close: () => db.$client.end(),
  };
}
