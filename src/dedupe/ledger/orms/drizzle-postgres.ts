import type { AsyncLedger } from "../../types.js";
import { postgresDatabase } from "../dialects/postgres.js";
import { type Enter, isPgPool, pgDriver } from "../drivers/pg.js";
import { ledgerOn } from "../ledger.js";
import type { DrizzleDatabase, TransactionOf, WithSession } from "./drizzle-types.js";

export type PostgresLedger<Transaction> = AsyncLedger<Transaction>;

/**
 * Lets the user's own Drizzle make the transaction object, in a copy of its session that has the
 * driver's connection. The driver sends BEGIN and COMMIT itself, so Drizzle's are answered here.
 */
function enterThrough({ session }: WithSession<unknown>): Enter {
  return async (client, callback) => {
    let stage: "begin" | "callback" | "end" = "begin";
    const query = async (...args: unknown[]): Promise<unknown> =>
      stage === "begin" || (stage === "end" && isEnding(args[0])) ? { rows: [] } : client.query(...args);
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

const isEnding = (query: unknown): boolean =>
  ["commit", "rollback"].includes((query as { text: string }).text);

/** A ledger in a Drizzle database on a `pg.Pool`. */
export function postgresLedger<Db extends DrizzleDatabase>(db: Db): PostgresLedger<TransactionOf<Db>> {
  const pool = (db as { $client?: unknown } | undefined)?.$client;
  if (!isPgPool(pool)) {
    throw new TypeError(
      'postgresLedger: pass the database that drizzle() from "drizzle-orm/node-postgres" returns for a pg.Pool.',
    );
  }
  const driver = pgDriver(pool, enterThrough(db as unknown as WithSession<unknown>));
  return ledgerOn(postgresDatabase(driver, { survivesDisconnect: true }));
}
