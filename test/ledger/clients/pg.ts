import pg from "pg";
import { pgLedger } from "../../../src/dedupe/sql.js";
import type { Client, Target } from "../stack.js";

export function connect({ url, connections }: Target): Client {
  const db = new pg.Pool({ connectionString: url, max: connections });
  return {
    ledger: pgLedger(db),
    db,
    insert: (tx, item) => tx.query("insert into sales (item) values ($1)", [item]),
    raw: async (tx, sql) => (await tx.query(sql)).rows,
    close: () => db.end(),
  };
}
