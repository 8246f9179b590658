// Pools and PostgreSQL stores that end with their test.
import pg from "pg";
import { onTestFinished } from "vitest";
import { type PostgresStoreOptions, postgresStore } from "../../src/dedupe/stores/postgres/postgres-store.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import { query } from "../support/postgres.js";
import { LONG_MS, opened } from "./holds.js";

export function poolOn(config: string | pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool(typeof config === "string" ? { connectionString: config } : config);
  onTestFinished(() => (pool.ending ? undefined : pool.end()));
  return pool;
}

export function storeIn(config: string | pg.PoolConfig, options?: PostgresStoreOptions): Store {
  return opened(postgresStore(poolOn(config), { timeoutMs: LONG_MS, ...options }));
}

/** The other sessions in that database, by their application's name. */
export async function sessionsIn(url: string): Promise<string[]> {
  const rows = await query<{ name: string }>(
    url,
    `select application_name as name from pg_stat_activity
     where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`,
  );
  return rows.map(({ name }) => name);
}

/** Runs the statement in a transaction, which holds its locks until the returned function is called. */
export async function holding(url: string, statement: string): Promise<() => Promise<void>> {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin; ${statement}`);
  return async () => void (await client.query("commit"));
}
