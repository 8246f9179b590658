import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import { drizzleLedger } from "./drizzle-orm.js";
import type { DrizzleDatabase, TransactionOf, WithSession } from "./drizzle-types.js";

interface Mysql2Connection {
  query(text: string, values: readonly unknown[]): Promise<unknown[]>;
}

/** A ledger in a Drizzle database on a mysql2 pool. */
export function mysqlLedger<Db extends DrizzleDatabase>(db: Db): AsyncLedger<TransactionOf<Db>> {
  const own = db as unknown as WithSession<Mysql2Connection>;
  if (!hasMethods(own?.session?.client, "getConnection")) {
    throw new TypeError(
      'mysqlLedger: pass the database that drizzle() from "drizzle-orm/mysql2" returns for a pool.',
    );
  }
  return drizzleLedger(own, "mysql", async (client, text, values) => (await client.query(text, values))[0]);
}
