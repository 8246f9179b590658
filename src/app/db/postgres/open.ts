import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { postgresLedger } from "../../../dedupe/drizzle.js";
import type { WriteFault } from "../../health.js";
import { type Logger, reasonOf, rootCause } from "../../log.js";
import type { DatabaseDriver } from "../repository.js";
import { migrate } from "./migrate.js";
import { postgresOrders } from "./orders.js";
import { openPool } from "./pool.js";
import { postgresUsers } from "./users.js";

const CONNECT_TIMEOUT_MS = 5000;

/** SQLSTATEs: connection, rollback, resources, shutdown; a standby, an idle transaction ended, a lock wait. */
const OUTAGE_STATE = /^(08|40|53|57|25006|25P03|55P03)/;
/** pg gives its own connection errors no code. */
const OUTAGE_MESSAGE = /^Connection terminated|timeout|not queryable/;

function isOutage(error: unknown): boolean {
  const cause = rootCause(error);
  if (cause instanceof pg.DatabaseError) return OUTAGE_STATE.test(cause.code ?? "");
  return cause.syscall !== undefined || OUTAGE_MESSAGE.test(cause.message);
}

function writeFaultOf(error: unknown): WriteFault | undefined {
  const { code } = rootCause(error);
  if (code === "25006") return "read-only";
  return code === "53100" ? "full" : undefined;
}

export async function openPostgres(connectionString: string, log: Logger): Promise<DatabaseDriver> {
  const config = { connectionString, connectionTimeoutMillis: CONNECT_TIMEOUT_MS };
  await migrate(config).catch((error: unknown) => {
    throw new Error(`Cannot use the PostgreSQL database in DATABASE_URL: ${reasonOf(error)}.`);
  });
  const { pool, mayPrepare } = openPool(config, log);
  const db = drizzle(pool);
  const ledger = postgresLedger(db);
  return {
    users: postgresUsers(db),
    orders: postgresOrders(db, ledger, mayPrepare),
    ledger,
    // The pool closes a connection whose query failed, so the next one may reach a new primary.
    probe: () => pool.query("insert into users select * from users where false"),
    writeFaultOf,
    isOutage,
    close: () => pool.end(),
  };
}
