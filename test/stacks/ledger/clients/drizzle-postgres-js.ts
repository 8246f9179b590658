import { pgTable, text } from "drizzle-orm/pg-core";
import { drizzle } from "drizzle-orm/postgres-js";
import postgres from "postgres";
import { postgresLedger } from "../../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../../../ledger/stack.js";

const sales = pgTable("sales", { item: text() });

export function connect({ url, connections }: Target): Client {
  const db = drizzle({ client: postgres(url, { max: connections }) });
  return {
    ledger: postgresLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }),
    raw: async (tx, sql) => [...(await tx.execute(sql))],
    close: () => db.$client.end(),
  };
}
