import type Sqlite from "better-sqlite3";
import {
  CHECK_LEDGER,
  CREATE_JOURNAL,
  JOURNAL,
  moveStatements,
  ourRowsIn,
  pendingStatements,
  readMigrations,
} from "../migrations.js";

const DRIZZLE_JOURNAL = "__drizzle_migrations";

/** Brings the database up to date in one transaction. */
export function migrate(client: Sqlite.Database): void {
  const migrations = readMigrations("sqlite");
  const transaction = client.transaction(() => {
    client.exec(CREATE_JOURNAL);
    if (client.prepare("select 1 from sqlite_schema where name = ?").get(DRIZZLE_JOURNAL)) {
      for (const statement of moveStatements(ourRowsIn(DRIZZLE_JOURNAL, migrations))) client.exec(statement);
    }
    const journal = client.prepare<[], { created_at: number }>(`select created_at from ${JOURNAL}`).all();
    const existing = client.prepare<[], { name: string }>("select name from sqlite_schema").all();
    for (const statement of pendingStatements(migrations, journal, existing)) client.exec(statement);
    client.exec(CHECK_LEDGER);
  });
  // Takes the write lock before it reads the journal, so that servers that start together take turns.
  transaction.immediate();
}
