import Database from "better-sqlite3";
import { Kysely, MysqlDialect, PostgresDialect, SqliteDialect, sql } from "kysely";
import { createPool } from "mysql2";
import pg from "pg";
import { kyselyLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

const DIALECTS = {
  postgres: (url, max, wrap) => {
    const pool = new pg.Pool({ connectionString: url, max });
    // With or without a ledger, Kysely needs this to survive a lost connection.
    pool.on("connect", (client) => client.on("error", () => {}));
    return new PostgresDialect({ pool: wrap(pool) });
  },
  mysql: (uri, connectionLimit) => new MysqlDialect({ pool: createPool({ uri, connectionLimit }) }),
  sqlite: (path) => new SqliteDialect({ database: new Database(path) }),
};

export function connect({ url, dialect, connections }: Target, wrapPool = (pool) => pool): Client {
  let pool: pg.Pool | undefined;
  function wrap(own: pg.Pool) {
    pool = own;
    return wrapPool(own);
  }
  const db = new Kysely({ dialect: DIALECTS[dialect](url, connections, wrap) });
  return {
    ledger: kyselyLedger(db, { dialect }),
    db,
    pool,
    insert: (tx, item) => tx.insertInto("sales").values({ item }).execute(),
    raw: async (tx, text) => (await sql.raw(text).execute(tx)).rows,
    close: () => db.destroy(),
  };
}
