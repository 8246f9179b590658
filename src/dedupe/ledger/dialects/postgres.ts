import {
  type AttemptRow,
  type ClaimRow,
  type ClaimRows,
  type Database,
  SWEEP_TIMEOUT_MS,
  TABLE_TIMEOUT_MS,
} from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { asTableLocked, codedError, KEY_LOCKED } from "../errors.js";
import type { Program } from "../program.js";
import {
  CHECK_AFTER_CALLBACK,
  endIfIdle,
  FORBID_SCANS,
  findOtherRoleOrPath,
  HAS_WRITTEN,
  type Locking,
  lockNewStatement,
  lockStatement,
  numbered,
  OPENING,
  RESTORE_LOCK_TIMEOUT,
  RESTORE_SCANS,
  replaceLockTimeout,
  restoreRoleAndPath,
  statements,
  writeNumberStatement,
} from "./postgres-statements.js";
import { openingFor, plainReads, SqlTransaction, transactOn } from "./sql-transaction.js";
import { attemptsIn, claimsIn, numberIn, raw, sql, textIn } from "./statements.js";

/**
 * How long `lock` waits for a row whose holder has no advisory lock: the sweep, which is soon done, or release 0.3.
 * An INSERT has no NOWAIT, so under `noWait` the shorter time stands in for it. With less, the moment for which
 * PostgreSQL locks a table to add a page to it could pass for another call's row.
 */
const ROW_TIMEOUT_MS = 200;
const NO_WAIT_MS = 10;

/** It expired in 1970. A row from `remember` has no fingerprint either, and must stay for its grace. */
const isPlaceholder = ({ fingerprint, remainingMs }: ClaimRow): boolean =>
  fingerprint === "" && remainingMs < -Date.UTC(2000);

/** What the ledger's own statements run under. */
interface Own {
  readonly role: string;
  readonly path: string;
}

class PostgresTransaction extends SqlTransaction {
  readonly #locking: Locking;
  readonly #noWait: boolean;
  readonly #holdsBack: boolean;
  /** Unknown until the first statement. */
  #own: Own | undefined;
  #isSerializable = false;
  #lockedKey: string | undefined;
  #watchesWrites = false;
  #writeNumberBefore: number | undefined;

  constructor(session: Session, endsIfIdle: boolean, noWait: boolean) {
    super(session, statements);
    this.#locking = { timeoutMs: noWait ? NO_WAIT_MS : ROW_TIMEOUT_MS, endsIfIdle };
    this.#noWait = noWait;
    this.#holdsBack = session.holdsBack === true;
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    if (this.#noWait) yield* this.#lockTable();
    const [first] = locked;
    this.#lockedKey = first;
    // Our own driver prepares its statements, and so has no planning to save.
    if (!this.#holdsBack && first !== undefined && locked.length === 1 && onlyRead.length === 0) {
      const [inserted] = yield* this.query(lockNewStatement(first, this.#locking));
      if (inserted) {
        this.#noteSettings(inserted);
        this.placeholders.add(first);
        return new Map();
      }
    }
    const rows = yield* this.query(lockStatement(locked, onlyRead, this.#locking));
    const claims = claimsIn(rows.filter(({ digest }) => digest !== null));
    for (const digest of locked) {
      const row = claims.get(digest);
      if (!row) throw codedError(KEY_LOCKED, "Another transaction has locked one of the keys.");
      if (isPlaceholder(row)) this.placeholders.add(digest);
    }
    this.#noteSettings(rows[0]);
    return claims;
  }

  /** A statement waits for its table before it can shorten its own timeout, so that lock is taken ahead of it. */
  *#lockTable(): Program<void> {
    yield* this.send(sql`SELECT ${replaceLockTimeout(TABLE_TIMEOUT_MS)} AS shortened`);
    try {
      yield* this.query(raw("LOCK TABLE dedupe_claims IN ROW EXCLUSIVE MODE"));
    } catch (error) {
      throw asTableLocked(error);
    }
    yield* this.send(sql`SELECT ${RESTORE_LOCK_TIMEOUT} AS restored`);
  }

  #noteSettings(row: Row | undefined): void {
    this.#own = { role: textIn(row, "role"), path: textIn(row, "path") };
    this.#isSerializable = textIn(row, "isolation") === "serializable";
  }

  /** Two tries of one attempt seldom overlap, so this does not wait, and the protocol asks again. */
  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    const idle = endIfIdle(this.#locking.endsIfIdle);
    const rows = yield* this.query(sql`SELECT ${statements.attemptColumns()}, ${idle} AS idle
      FROM dedupe_steps WHERE id = ${id} FOR UPDATE NOWAIT`);
    return attemptsIn(rows)[0];
  }

  /** Locks the rows in the order in which `lock` does, so that the two cannot deadlock. */
  protected *deleteRows(digests: readonly string[], ownAttemptId?: string): Program<void> {
    if (this.#isSerializable) yield* this.send(FORBID_SCANS);
    yield* this.send(sql`DELETE FROM dedupe_claims WHERE digest = ANY (ARRAY(SELECT digest FROM dedupe_claims
      WHERE ${statements.deletable(digests, ownAttemptId)} ORDER BY digest COLLATE "C" FOR UPDATE))`);
    if (this.#isSerializable) yield* this.send(RESTORE_SCANS);
  }

  *beforeCallback(watchWrites: boolean): Program<void> {
    this.#watchesWrites = watchWrites;
    if (watchWrites && this.#lockedKey) this.#writeNumberBefore = yield* this.#writeNumber(this.#lockedKey);
    if (this.#own) return;
    // A plain transaction. This is a query, so that a BEGIN that the driver has held back goes with it.
    this.#noteSettings((yield* this.query(sql`SELECT ${OPENING}`))[0]);
  }

  /**
   * Row-level security sets a role or a search path that may not reach our tables, so both are put back.
   * Deferred triggers are run first, since they belong under the callback's. These statements also fail if the
   * callback swallowed an SQL error or ended the transaction, where some ORMs would report a successful COMMIT.
   */
  *afterCallback(): Program<boolean | undefined> {
    const { role, path } = this.#own as Own;
    // Where statements travel with the COMMIT, sending them costs less than asking whether they are needed.
    const [found] = this.#holdsBack ? [] : yield* this.query(CHECK_AFTER_CALLBACK);
    if (!found || found.role !== role || found.path !== path) {
      const onlyIf = findOtherRoleOrPath(role, path);
      yield* this.send({ text: "SET CONSTRAINTS ALL IMMEDIATE", values: [], onlyIf });
      yield* this.send(restoreRoleAndPath(role, path));
    }
    return this.#watchesWrites ? yield* this.#callbackWrote() : undefined;
  }

  *#callbackWrote(): Program<boolean | undefined> {
    if (!this.#lockedKey) return (yield* this.query(HAS_WRITTEN)).length > 0;
    const before = this.#writeNumberBefore;
    return before === undefined ? undefined : (yield* this.#writeNumber(this.#lockedKey)) !== before + 1;
  }

  *#writeNumber(digest: string): Program<number | undefined> {
    const [row] = yield* this.query(writeNumberStatement(digest));
    return row?.number == null ? undefined : numberIn(row, "number");
  }

  protected override query(statement: Statement): Program<readonly Row[]> {
    return super.query(numbered(statement));
  }

  protected override send(statement: Statement): Program<void> {
    return super.send(numbered(statement));
  }
}

export interface PostgresOptions {
  /** Whether the client handles a connection that the server ends. Some would throw an uncaught error. */
  readonly survivesDisconnect: boolean;
}

export function postgresDatabase(driver: Driver, { survivesDisconnect }: PostgresOptions): Database {
  return {
    isPolled: true,
    transaction(digests, body, options = {}) {
      const opening = openingFor(digests, options);
      const endsIfIdle = survivesDisconnect && !opening.neverEnds;
      const open = (session: Session): SqlTransaction =>
        new PostgresTransaction(session, endsIfIdle, options.noWait === true);
      return transactOn(driver, opening, open, body);
    },
    ...plainReads(statements, (statement) => driver.query(numbered(statement))),
    async sweep(limit) {
      if (driver.isClosed?.()) return 0;
      // `now()` is stable where `clock_timestamp()` is not, and only a stable bound can use the index.
      const sweep = sql`DELETE FROM dedupe_claims WHERE digest = ANY (ARRAY(
        SELECT digest FROM dedupe_claims WHERE sweep_at <= (date_part('epoch', now()) * 1000)::bigint
        ORDER BY sweep_at LIMIT ${limit} FOR UPDATE SKIP LOCKED)) RETURNING 1 AS swept`;
      return (await driver.query(sweep, SWEEP_TIMEOUT_MS)).length;
    },
  };
}
