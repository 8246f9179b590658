import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import { postgresDatabase } from "../dialects/postgres.js";
import { type Enter, isPgPool, pgDriver } from "../drivers/pg.js";
import { ledgerOn } from "../ledger.js";
import { drizzleLedger } from "./drizzle-orm.js";
import type { DrizzleDatabase, TransactionOf, WithSession } from "./drizzle-types.js";
import { endsTransaction } from "./late-queries.js";

export type PostgresLedger<Transaction> = AsyncLedger<Transaction>;

/**
 * Lets the user's own Drizzle make the transaction object, in a copy of its session that has the
 * driver's connection. The driver sends BEGIN and COMMIT itself, so Drizzle's are answered here.
 */
function enterThrough({ session }: WithSession<unknown>): Enter {
  return async (client, callback) => {
    let stage: "begin" | "callback" | "end" = "begin";
    const query = async (...args: unknown[]): Promise<unknown> =>
      stage === "begin" || (stage === "end" && endsTransaction(args[0]))
        ? { rows: [] }
        : client.query(...args);
    const own: typeof session = Object.create(session, { client: { value: { query } } });
    return own.transaction(async (tx) => {
      stage = "callback";
      try {
        return await callback(tx);
      } finally {
        stage = "end";
      }
    });
  };
}

interface PostgresJs {
  unsafe(text: string, values: readonly unknown[]): unknown;
}

/** A ledger in a Drizzle database on a `pg.Pool` or on postgres.js. */
export function postgresLedger<Db extends DrizzleDatabase>(db: Db): PostgresLedger<TransactionOf<Db>> {
  const own = db as unknown as WithSession<PostgresJs>;
  const client: unknown = own?.session?.client;
  if (isPgPool(client))
    return ledgerOn(postgresDatabase(pgDriver(client, enterThrough(own)), { survivesDisconnect: true }));
  if (hasMethods(client, "begin", "unsafe"))
    return drizzleLedger(own, "postgres", (sql, text, values) => sql.unsafe(text, values));
  throw new TypeError(
    'postgresLedger: pass the database that drizzle() returns for a pg.Pool ("drizzle-orm/node-postgres") or for postgres.js ("drizzle-orm/postgres-js").',
  );
}
