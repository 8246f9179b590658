import { mysqlTable, text } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import { createPool } from "mysql2/promise";
import { mysqlLedger } from "../../../../src/dedupe/drizzle.js";
import type { Client, Target } from "../../../ledger/stack.js";

const sales = mysqlTable("sales", { item: text() });

export function connect({ url, connections }: Target): Client {
  const db = drizzle({ client: createPool({ uri: url, connectionLimit: connections }) });
  return {
    ledger: mysqlLedger(db),
    db,
    insert: (tx, item) => tx.insert(sales).values({ item }),
    raw: async (tx, sql) => (await tx.execute(sql))[0],
    close: () => db.$client.end(),
  };
}
