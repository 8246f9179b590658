import { drizzle } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";
import pg from "pg";
import { postgresLedger } from "../../../dedupe/drizzle.js";
import { type Logger, reasonOf, rootCause } from "../../log.js";
import { packaged } from "../../packaged.js";
import type { Database } from "../repository.js";
import { postgresOrders } from "./orders.js";
import { postgresUsers } from "./users.js";

const POOL_SIZE = 16;
const CONNECT_TIMEOUT_MS = 5000;
/** Stops a query from waiting for ever on a frozen server. Far above the ledger's longest lock wait. */
const QUERY_TIMEOUT_MS = 10_000;

/** SQLSTATEs: connection, rollback, resources, shutdown; a standby, an idle transaction ended, a lock wait. */
const OUTAGE_STATE = /^(08|40|53|57|25006|25P03|55P03)/;
/** pg gives its own connection errors no code. */
const OUTAGE_MESSAGE = /^Connection terminated|timeout|not queryable/;

function isOutage(error: unknown): boolean {
  const cause = rootCause(error);
  if (cause instanceof pg.DatabaseError) return OUTAGE_STATE.test(cause.code ?? "");
  return cause.syscall !== undefined || OUTAGE_MESSAGE.test(cause.message);
}

/** Servers that start together take turns, under a lock that ends with the connection. */
async function migrateUnderLock(config: pg.ClientConfig): Promise<void> {
  const client = new pg.Client(config).on("error", () => {});
  try {
    await client.connect();
    await client.query("select pg_advisory_lock(hashtext('graphql-dedupe migrations'))");
    await migrate(drizzle(client), { migrationsFolder: packaged("drizzle/postgres") });
  } finally {
    await client.end();
  }
}

export async function openPostgres(connectionString: string, log: Logger): Promise<Database> {
  const config = { connectionString, connectionTimeoutMillis: CONNECT_TIMEOUT_MS };
  await migrateUnderLock(config).catch((error: unknown) => {
    throw new Error(`Cannot use the PostgreSQL database in DATABASE_URL: ${reasonOf(error)}.`);
  });
  const pool = new pg.Pool({ ...config, max: POOL_SIZE, query_timeout: QUERY_TIMEOUT_MS, keepAlive: true });
  // Without listeners a lost connection ends the process: the pool reports idle ones, and a client in use itself.
  pool.on("error", (error) => log.debug({ reason: reasonOf(error) }, "lost an idle database connection"));
  pool.on("connect", (client) => client.on("error", () => {}));
  const db = drizzle(pool);
  const ledger = postgresLedger(db);
  return {
    users: postgresUsers(db),
    orders: postgresOrders(db, ledger),
    ledger,
    ping: () => pool.query("select 1"),
    isOutage,
    close: () => pool.end(),
  };
}
