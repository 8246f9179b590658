import pg from "pg";
import { type Logger, reasonOf } from "../../log.js";

const POOL_SIZE = 16;
/** Stops a query from waiting for ever on a frozen server. Far above the ledger's longest lock wait. */
const QUERY_TIMEOUT_MS = 10_000;

export interface OpenPool {
  readonly pool: pg.Pool;
  /** False once a connection has gone through a pooler, which may give each transaction another server process. */
  mayPrepare(): boolean;
}

export function openPool(config: pg.ClientConfig, log: Logger): OpenPool {
  let direct = true;
  async function onConnect(client: pg.ClientBase & { processID?: number }): Promise<void> {
    // Without listeners a lost connection ends the process: a client in use reports it itself, and the pool an idle one.
    client.on("error", () => {});
    // A pooler such as PgBouncer tells its clients a process id that it has made up.
    const { rows } = await client.query("select pg_backend_pid() as pid");
    direct &&= rows[0].pid === client.processID;
  }
  const pool = new pg.Pool({
    ...config,
    max: POOL_SIZE,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    onConnect,
  });
  pool.on("error", (error) => log.debug({ reason: reasonOf(error) }, "lost an idle database connection"));
  return { pool, mayPrepare: () => direct };
}
