import knex from "knex";
import { knexLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

const DRIVERS = { postgres: "pg", mysql: "mysql2", sqlite: "better-sqlite3" };
const ROWS = { postgres: ({ rows }) => rows, mysql: ([rows]) => rows, sqlite: (rows) => rows };

export function connect({ url, dialect, connections }: Target): Client {
  const options =
    dialect === "sqlite"
      ? { connection: { filename: url }, useNullAsDefault: true }
      : { connection: url, pool: { min: 0, max: connections } };
  const db = knex({ client: DRIVERS[dialect], ...options });
  return {
    ledger: knexLedger(db),
    db,
    insert: (tx, item) => tx("sales").insert({ item }),
    raw: async (tx, sql) => ROWS[dialect](await tx.raw(sql)),
    close: () => db.destroy(),
  };
}
