// Rigs for the tests of the two drivers that own their connection. What all ledgers share is tested in suite/.
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { onTestFinished } from "vitest";
import { newDatabase } from "../support/database.js";
import { DRIZZLE_PG, DRIZZLE_SQLITE } from "./stack.js";
import { ownRig } from "./suite/rig.js";

export async function openSqlite() {
  const rig = await ownRig({ onTestFinished }, DRIZZLE_SQLITE);
  const client = rig.db.$client;
  const sales = sqliteTable("sales", { item: text() });
  return {
    ...rig,
    client,
    /** The query, not yet run. */
    insert: (tx, item) => tx.insert(sales).values({ item }),
    /** On the ledger's own connection. */
    exec: (sql) => client.exec(sql),
  };
}

/** Takes the options of a pool. */
export async function openPostgres({ max, ...options } = {}, stack = DRIZZLE_PG) {
  const url = `${await newDatabase("postgres")}?${new URLSearchParams(options)}`;
  const rig = await ownRig({ onTestFinished }, stack, { url, connections: max });
  return { ...rig, pool: (rig.db.$client ?? rig.db).on("error", () => {}) };
}
