// The manual's example of sqlLedger.
import { DataTypes, QueryTypes, Sequelize } from "sequelize";
import { sqlLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

export function connect({ url, connections }: Target): Client {
  const db = new Sequelize(url, { logging: false, pool: { max: connections } });
  const Sale = db.define("sale", { item: { type: DataTypes.TEXT, primaryKey: true } }, { timestamps: false });
  return {
    ledger: sqlLedger({
      dialect: "postgres",
      transaction: (body) => db.transaction(body),
      query: (transaction, text, bind) => db.query(text, { transaction, bind, type: QueryTypes.SELECT }),
    }),
    db,
    insert: (transaction, item) => Sale.create({ item }, { transaction }),
    raw: (tx, sql) => db.query(sql, { transaction: tx === db ? null : tx, type: QueryTypes.SELECT }),
    close: () => db.close(),
  };
}
