import type { AsyncLedger } from "../../types.js";
import { postgresDatabase } from "../dialects/postgres.js";
import { isPgPool, pgDriver } from "../drivers/pg.js";
import { ledgerOn } from "../ledger.js";

/** A `pg.Pool`, by its shape. Both overloads are named, so that the type of `tx` is taken from the first. */
interface Pool<Client> {
  readonly totalCount: number;
  connect(): Promise<Client>;
  connect(callback: never): void;
}

/** A ledger in the database of a `pg.Pool`. `tx` is one of its clients. */
export function pgLedger<Client>(pool: Pool<Client>): AsyncLedger<Client> {
  if (!isPgPool(pool))
    throw new TypeError("pgLedger: pass a pg.Pool. Calls cannot share a single pg.Client.");
  const driver = pgDriver(pool, (client, callback) => callback(client as never));
  return ledgerOn(postgresDatabase(driver, { survivesDisconnect: true }));
}
