// sqlLedger on an ORM that writes when its transaction ends.
import { EntitySchema, MikroORM } from "@mikro-orm/mysql";
import { sqlLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

const Sale = new EntitySchema({
  name: "Sale",
  tableName: "sales",
  properties: { item: { type: "string", primary: true } },
});

export async function connect({ url, connections }: Target): Promise<Client> {
  const pool = { min: 0, max: connections };
  const orm = await MikroORM.init({ clientUrl: url, entities: [Sale], pool, ensureDatabase: false });
  return {
    ledger: sqlLedger({
      dialect: "mysql",
      transaction: (body) => orm.em.fork().transactional(body),
      query: (em, text, values) => em.execute(text, values),
    }),
    db: orm.em.fork(),
    insert: (em, item) => em.insert(Sale, { item }),
    raw: (em, sql) => em.execute(sql),
    close: () => orm.close(),
  };
}
