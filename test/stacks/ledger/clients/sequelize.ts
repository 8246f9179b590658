// The manual's example of sqlLedger.
import { DataTypes, Sequelize } from "sequelize";
import { sqlLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

export function connect({ url, dialect, connections }: Target): Client {
  const db = new Sequelize(url, { logging: false, pool: { max: connections } });
  const Sale = db.define("sale", { item: { type: DataTypes.TEXT, primaryKey: true } }, { timestamps: false });
  const rows = async (text, options) => (await db.query(text, options))[0];
  return {
    ledger: sqlLedger({
      dialect,
      transaction: (body) => db.transaction(body),
      query: (transaction, text, values) =>
        rows(text, { transaction, [dialect === "mysql" ? "replacements" : "bind"]: values }),
    }),
    db,
    insert: (transaction, item) => Sale.create({ item }, { transaction }),
    raw: (tx, sql) => rows(sql, { transaction: tx === db ? null : tx }),
    close: () => db.close(),
  };
}
