import pg from "pg";
import {
  CHECK_LEDGER,
  CREATE_JOURNAL,
  JOURNAL,
  moveStatements,
  ourRowsIn,
  pendingStatements,
  readMigrations,
} from "../migrations.js";

/**
 * Servers that start together take turns. The lock belongs to the transaction, since behind PgBouncer a
 * session's lock would stay on a pooled connection. It is not the lock that version 0.1 left there.
 */
const BEGIN = `
  begin isolation level read committed;
  set local lock_timeout = '60s';
  select pg_advisory_xact_lock(hashtext('${JOURNAL}'))`;

/** Drizzle's journal may belong to another role, in which case none of its rows is ours. */
const FIND_DRIZZLE_JOURNAL = `
  select 1 from pg_class join pg_namespace on pg_namespace.oid = relnamespace
  where nspname = 'drizzle' and relname = '__drizzle_migrations'
    and has_schema_privilege(pg_namespace.oid, 'usage') and has_table_privilege(pg_class.oid, 'select')`;

const FIND_LEDGER_OBJECTS = `
  select relname as name from pg_class join pg_namespace on pg_namespace.oid = relnamespace
  where nspname = current_schema() and starts_with(relname, 'dedupe_')`;

/** Brings the database up to date in one transaction. */
export async function migrate(config: pg.ClientConfig): Promise<void> {
  const migrations = readMigrations("postgres");
  const ourRows = ourRowsIn("drizzle.__drizzle_migrations", migrations);
  const client = new pg.Client(config).on("error", () => {});
  const hasRows = async (query: string): Promise<boolean> => (await client.query(query)).rows.length > 0;
  try {
    await client.connect();
    await client.query(BEGIN);
    await client.query(CREATE_JOURNAL);
    if ((await hasRows(FIND_DRIZZLE_JOURNAL)) && (await hasRows(`select 1 ${ourRows}`))) {
      for (const statement of moveStatements(ourRows)) await client.query(statement);
    }
    const journal = await client.query(`select created_at from ${JOURNAL}`);
    const existing = await client.query(FIND_LEDGER_OBJECTS);
    for (const statement of pendingStatements(migrations, journal.rows, existing.rows))
      await client.query(statement);
    await client.query(CHECK_LEDGER);
    await client.query("commit");
  } finally {
    // After a failure, closing the connection rolls back.
    await client.end();
  }
}
