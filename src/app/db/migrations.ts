// What the two dialects share of applying the migrations in drizzle/.
//
// Drizzle's own migrator keeps one journal for a database, and skips every migration that is older than
// the journal's newest row. Beside an application that uses Drizzle too, either side's migrations would
// be skipped. So the server has a journal of its own. Version 0.1 wrote to Drizzle's; those rows are
// moved, not copied, since a row left behind would still hide the application's older migrations.
import { type MigrationMeta, readMigrationFiles } from "drizzle-orm/migrator";
import { packaged } from "../packaged.js";

/** One row for each applied migration. `created_at` is when the migration was generated, and identifies it. */
export const JOURNAL = "graphql_dedupe_migrations";

export const CREATE_JOURNAL = `create table if not exists ${JOURNAL} (created_at bigint primary key, hash text not null)`;

export function readMigrations(dialect: "postgres" | "sqlite"): MigrationMeta[] {
  return readMigrationFiles({ migrationsFolder: packaged(`drizzle/${dialect}`) });
}

/** The `from` and `where` clauses for our rows in Drizzle's journal. Not by hash, which changes with line ends. */
export function ourRowsIn(drizzleJournal: string, migrations: readonly MigrationMeta[]): string {
  return `from ${drizzleJournal} where created_at in (${migrations.map(({ folderMillis }) => folderMillis).join()})`;
}

export function moveStatements(ourRows: string): string[] {
  return [
    `insert into ${JOURNAL} (created_at, hash) select created_at, hash ${ourRows} on conflict do nothing`,
    `delete ${ourRows}`,
  ];
}

/** The ledger's tables and indexes, which an application on the same database may have made with `ledgerSql`. */
const CREATES_LEDGER_OBJECT = /^\s*CREATE (?:TABLE|INDEX) ["`](dedupe_\w+)["`]/;

/** Fails at start, and not in the first order, if the table has other columns or this role cannot read it. */
export const CHECK_LEDGER = `
  select dedupe_claims.digest, dedupe_claims.fingerprint, dedupe_claims.result, dedupe_claims.expires_at, dedupe_claims.sweep_at
  from dedupe_claims where false`;

/**
 * The statements that apply and record each migration that the journal's rows do not list. They leave out
 * the ledger's objects that are among `existing`: PostgreSQL allows even IF NOT EXISTS only to a table's owner.
 */
export function pendingStatements(
  migrations: readonly MigrationMeta[],
  journal: readonly { created_at: number | string }[],
  existing: readonly { name: string }[],
): string[] {
  const isNeeded = (statement: string): boolean =>
    !existing.some(({ name }) => name === CREATES_LEDGER_OBJECT.exec(statement)?.[1]);
  const applied = new Set(journal.map(({ created_at }) => Number(created_at)));
  return migrations
    .filter(({ folderMillis }) => !applied.has(folderMillis))
    .flatMap(({ sql, folderMillis, hash }) => [
      ...sql.filter(isNeeded),
      `insert into ${JOURNAL} (created_at, hash) values (${folderMillis}, '${hash}')`,
    ]);
}
