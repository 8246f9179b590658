import { newOwner } from "../../owner.js";
import type { AttemptRow, ClaimRows, Database, Transaction } from "../database.js";
import type { Driver, Session, Statement } from "../driver.js";
import { lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { sql } from "./sql.js";
import { plainReads, SqlTransaction } from "./sql-transaction.js";
import { attemptsIn, onConflict, Statements } from "./statements.js";

/** SQLite has no clock but this machine's. The time is a bound value, so that statements can be prepared once. */
const now = (): Statement => ({ text: "?", values: [Date.now()] });
const statements = new Statements({ now, replacing: onConflict });

/** A transaction that holds the database's one write lock, and with it every row. */
class SqliteTransaction extends SqlTransaction {
  constructor(session: Session) {
    super(session, statements);
  }

  lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    return this.read([...locked, ...onlyRead]);
  }

  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    return attemptsIn(yield* this.query(statements.readAttempt(id)))[0];
  }

  delete(digests: readonly string[], ownAttemptId?: string): Program<void> {
    return this.send(sql`DELETE FROM dedupe_claims WHERE ${statements.deletable(digests, ownAttemptId)}`);
  }

  *afterCallback(): Program<undefined> {}
}

/**
 * An ORM's transaction takes the write lock only with its first write, and SQLite may roll it back without
 * a word, as on a full disk. A marker row serves both: writing it takes the lock, and it must outlast the
 * callback. If it has not, the ledger's own rows would commit by themselves, without the callback's.
 */
class OrmTransaction extends SqliteTransaction {
  readonly #marker = newOwner();
  #marked = false;

  *around<T>(body: (tx: Transaction) => Program<T>): Program<T> {
    yield* this.send(sql`INSERT OR REPLACE INTO dedupe_claims VALUES (${this.#marker}, '', NULL, 0, 0)`);
    this.#marked = true;
    const value = yield* body(this);
    if (this.#marked) yield* this.#removeMarker();
    return value;
  }

  override *afterCallback(): Program<undefined> {
    yield* this.#removeMarker();
  }

  *#removeMarker(): Program<void> {
    this.#marked = false;
    const found = yield* this.query(
      sql`DELETE FROM dedupe_claims WHERE digest = ${this.#marker} RETURNING digest`,
    );
    if (found.length === 0) throw lostTransaction("SQLite");
  }
}

export interface SqliteOptions {
  /** Whether the driver takes the write lock itself, and checks that its transaction is still open. */
  readonly driverLocks: boolean;
}

export function sqliteDatabase(driver: Driver, { driverLocks }: SqliteOptions): Database {
  return {
    transaction: (_digests, body, options) =>
      driver.transaction(
        (session) =>
          driverLocks ? body(new SqliteTransaction(session)) : new OrmTransaction(session).around(body),
        options?.info,
      ),
    ...plainReads(statements, (statement) => driver.query(statement)),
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
