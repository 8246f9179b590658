import type { Callback, ClaimRow, ClaimRows, Database, Transaction } from "../database.js";
import type { Driver, Session, Statement } from "../driver.js";
import { awaited, type Program } from "../program.js";
import { list, sql } from "./sql.js";
import { claimsIn, onConflict, Statements } from "./statements.js";

/** SQLite has no clock but this machine's. The time is a bound value, so that statements can be prepared once. */
const now = (): Statement => ({ text: "?", values: [Date.now()] });
const statements = new Statements({ now, replacing: onConflict });

/** A transaction that holds the database's one write lock, and with it every row. */
class SqliteTransaction implements Transaction {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    return claimsIn(yield* awaited(this.#session.query(statements.readClaims([...locked, ...onlyRead]))));
  }

  *write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    yield* awaited(this.#session.send(statements.writeClaims(rows, graceMs)));
  }

  *delete(digests: readonly string[]): Program<void> {
    yield* awaited(this.#session.send(sql`DELETE FROM dedupe_claims WHERE digest IN (${list(digests)})`));
  }

  run(callback: Callback): Program<unknown> {
    return awaited(this.#session.run(callback));
  }
}

export function sqliteDatabase(driver: Driver): Database {
  return {
    transaction: (_digests, body) => driver.transaction((session) => body(new SqliteTransaction(session))),
    read: async (digests) => claimsIn(await driver.query(statements.readClaims(digests))),
    async sweep(limit) {
      const due = (count: number): Statement =>
        sql`SELECT rowid FROM dedupe_claims WHERE sweep_at <= ${now()} LIMIT ${count}`;
      // Looking first spares an idle database the write lock.
      if (driver.isClosed?.() || (await driver.query(due(1))).length === 0) return 0;
      const sweep = sql`DELETE FROM dedupe_claims WHERE rowid IN (${due(limit)}) RETURNING 1 AS swept`;
      return (await driver.transaction((session) => awaited(session.query(sweep)))).length;
    },
  };
}
