import { DataSource, EntitySchema } from "typeorm";
import { typeormLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

const Sale = new EntitySchema({
  name: "Sale",
  tableName: "sales",
  columns: { item: { type: "text", primary: true } },
});

export async function connect({ url, dialect, connections }: Target): Promise<Client> {
  const db = await new DataSource({
    type: dialect,
    url,
    poolSize: connections,
    entities: [Sale],
  }).initialize();
  return {
    ledger: typeormLedger(db),
    db,
    insert: (tx, item) => tx.insert(Sale, { item }),
    raw: (tx, sql) => tx.query(sql),
    close: () => db.destroy(),
  };
}
