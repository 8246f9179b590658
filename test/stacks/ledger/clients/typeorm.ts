import { typeormLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";

export async function connect({ url, dialect, connections }: Target, from = "typeorm"): Promise<Client> {
  const { DataSource, EntitySchema } = await import(from);
  const Sale = new EntitySchema({
    name: "Sale",
    tableName: "sales",
    columns: { item: { type: "text", primary: true } },
  });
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
