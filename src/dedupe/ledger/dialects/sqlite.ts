import { newOwner } from "../../owner.js";
import type { AttemptRow, ClaimRow, ClaimRows, Database, Transaction } from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { errorKind, lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { openingFor, plainReads, SqlTransaction, transactOn } from "./sql-transaction.js";
import { attemptsIn, claimsIn, numberIn, onConflict, raw, Statements, sql } from "./statements.js";

/** SQLite has no clock but this machine's. The time is a bound value, so that statements can be prepared once. */
const now = (): Statement => ({ text: "?", values: [Date.now()] });
const statements = new Statements({ now, replacing: onConflict });

/** Counts the rows that this connection has changed, so that the difference around a callback is its own. */
const TOTAL_CHANGES = raw("SELECT total_changes() AS changes");

/** SQLite has one write lock, which stands for every row. So no call waits for a row, and `noWait` changes nothing. */
class SqliteTransaction extends SqlTransaction {
  #changesBefore: number | undefined;

  constructor(session: Session) {
    super(session, statements);
  }

  lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    return this.read(onlyRead.length > 0 ? [...locked, ...onlyRead] : locked);
  }

  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    return attemptsIn(yield* this.query(statements.readAttempt(id)))[0];
  }

  protected deleteRows(digests: readonly string[], ownAttemptId?: string): Program<void> {
    return this.send(sql`DELETE FROM dedupe_claims WHERE ${statements.deletable(digests, ownAttemptId)}`);
  }

  *beforeCallback(watchWrites: boolean): Program<void> {
    if (watchWrites) this.#changesBefore = yield* this.#totalChanges();
  }

  *afterCallback(): Program<boolean | undefined> {
    if (this.#changesBefore === undefined) return undefined;
    return (yield* this.#totalChanges()) > this.#changesBefore;
  }

  *#totalChanges(): Program<number> {
    return numberIn((yield* this.query(TOTAL_CHANGES))[0], "changes");
  }
}

/** Stands for NULL, which a driver does not take as a value. */
const NONE = -1;
const READ_CLAIM =
  "SELECT digest, fingerprint, result, expires_at - ? AS remaining FROM dedupe_claims WHERE digest = ?";
const WRITE_CLAIM = `INSERT INTO dedupe_claims (digest, fingerprint, result, expires_at, sweep_at)
  VALUES (?, ?, nullif(?, ${NONE}), nullif(?, ${NONE}), nullif(?, ${NONE}))
  ${onConflict("digest", ["fingerprint", "result", "expires_at", "sweep_at"])}`;

/**
 * On our own driver, which holds the write lock and keeps its statements prepared. Running one there costs
 * less than building its text, so keys are read and written one by one, in SQL that never changes.
 */
class DriverTransaction extends SqliteTransaction {
  override *read(digests: readonly string[]): Program<ClaimRows> {
    const rows: Row[] = [];
    const nowMs = Date.now();
    for (const digest of digests)
      rows.push(...(yield* this.query({ text: READ_CLAIM, values: [nowMs, digest] })));
    return claimsIn(rows);
  }

  override *write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    const nowMs = Date.now();
    for (const { digest, fingerprint, result = NONE, remainingMs } of rows) {
      const expiresAt = remainingMs === Infinity ? NONE : nowMs + remainingMs;
      const sweepAt = remainingMs === Infinity ? NONE : expiresAt + graceMs;
      yield* this.send({ text: WRITE_CLAIM, values: [digest, fingerprint, result, expiresAt, sweepAt] });
    }
  }
}

/**
 * An ORM's transaction takes the write lock only with its first write, and SQLite may roll it back without
 * a word, as on a full disk. A marker row serves both: writing it takes the lock, and it must outlast the
 * callback. If it has not, the ledger's own rows would commit by themselves, without the callback's.
 * A plain transaction needs no lock and may have no table, so there a savepoint must outlast the callback.
 */
class OrmTransaction extends SqliteTransaction {
  /** What the body threw, if the transaction commits all the same. */
  thrown: { readonly error: unknown } | undefined;
  #marker: string | undefined;
  #hasWritten = false;

  /**
   * Prisma runs the plain queries of other requests inside whichever transaction is open, and a rollback would
   * undo their writes. So a body that throws having written nothing, as a duplicate's does, is committed.
   */
  override *around<T>(body: (tx: Transaction) => Program<T>): Program<T> {
    let value: T | undefined;
    try {
      value = yield* body(this);
    } catch (error) {
      if (this.#hasWritten || !this.#marker || errorKind(error)) throw error;
      this.thrown = { error };
    }
    if (this.#marker) yield* this.#removeMarker();
    return value as T;
  }

  protected override send(statement: Statement): Program<void> {
    this.#hasWritten = true;
    return super.send(statement);
  }

  override *lock(locked: readonly string[], onlyRead?: readonly string[]): Program<ClaimRows> {
    yield* this.#takeWriteLock();
    return yield* super.lock(locked, onlyRead);
  }

  override *lockAttempt(id: string): Program<AttemptRow | undefined> {
    yield* this.#takeWriteLock();
    return yield* super.lockAttempt(id);
  }

  override *beforeCallback(watchWrites: boolean): Program<void> {
    this.#hasWritten = true;
    if (!this.#marker) yield* this.setSavepoint();
    yield* super.beforeCallback(watchWrites);
  }

  override *afterCallback(): Program<boolean | undefined> {
    const wrote = yield* super.afterCallback();
    yield* this.#marker ? this.#removeMarker() : this.releaseSavepoint("SQLite");
    return wrote;
  }

  *#takeWriteLock(): Program<void> {
    if (this.#marker) return;
    this.#marker = newOwner();
    yield* super.send(sql`INSERT OR REPLACE INTO dedupe_claims VALUES (${this.#marker}, '', NULL, 0, 0)`);
  }

  *#removeMarker(): Program<void> {
    const remove = sql`DELETE FROM dedupe_claims WHERE digest = ${this.#marker} RETURNING digest`;
    this.#marker = undefined;
    if ((yield* this.query(remove)).length === 0) throw lostTransaction("SQLite");
  }
}

export interface SqliteOptions {
  /** Whether the driver takes the write lock itself, and checks that its transaction is still open. */
  readonly driverLocks: boolean;
}

export function sqliteDatabase(driver: Driver, { driverLocks }: SqliteOptions): Database {
  const onOrm: Database["transaction"] = async (digests, body, options = {}) => {
    let tx: OrmTransaction | undefined;
    const open = (session: Session): OrmTransaction => (tx = new OrmTransaction(session));
    const value = await transactOn(driver, openingFor(digests, options), open, body);
    if (tx?.thrown) throw tx.thrown.error;
    return value;
  };
  return {
    transaction: driverLocks
      ? (_digests, body) => driver.transaction((session) => body(new DriverTransaction(session)))
      : onOrm,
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
