import { newOwner } from "../../owner.js";
import {
  type AttemptRow,
  type ClaimRows,
  type Database,
  IDLE_TIMEOUT_MS,
  LOCK_TIMEOUT_MS,
} from "../database.js";
import type { Driver, Row, Session, SessionSettings, Statement } from "../driver.js";
import { lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { plainReads, SqlTransaction } from "./sql-transaction.js";
import { attemptsIn, claimsIn, list, numberIn, raw, Statements, sql, textIn } from "./statements.js";

const OWN_LOCK_TIMEOUT = "SET SESSION innodb_lock_wait_timeout = @dedupe_lock_wait";
const OWN_TIMEOUTS = `${OWN_LOCK_TIMEOUT}, SESSION wait_timeout = @dedupe_wait`;

/**
 * MySQL has no settings that end with a transaction, so these are only for a connection that the driver holds.
 * With autocommit on, whatever a callback wrote after a swallowed deadlock would commit by itself.
 * `wait_timeout` ends the connection of a paused process, which frees its rows.
 */
const SETTINGS: SessionSettings = {
  set: `SET @dedupe_autocommit = @@session.autocommit, @dedupe_wait = @@session.wait_timeout,
    @dedupe_lock_wait = @@session.innodb_lock_wait_timeout, SESSION autocommit = 0,
    SESSION wait_timeout = ${IDLE_TIMEOUT_MS / 1000}, SESSION innodb_lock_wait_timeout = ${LOCK_TIMEOUT_MS / 1000}`,
  restore: `${OWN_TIMEOUTS}, SESSION autocommit = @dedupe_autocommit`,
};

/** How many statements of each kind that writes this connection has run. It needs no privilege. */
const WRITE_COUNTS = raw(
  "SHOW SESSION STATUS WHERE Variable_name REGEXP '^Com_(insert|update|delete|replace|load)'",
);

const NOW = raw("(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)");
const statements = new Statements({
  now: () => NOW,
  replacing: (_key, columns) =>
    `ON DUPLICATE KEY UPDATE ${columns.map((name) => `${name} = VALUES(${name})`).join(", ")}`,
});

/** On a small table MySQL would rather scan, and so lock every row. The primary key also fixes the order of locking. */
const CLAIMS_BY_KEY = raw("dedupe_claims FORCE INDEX (PRIMARY)");
/** How long the sweep leaves a placeholder alone. */
const PLACEHOLDER_MS = 60_000;

/** Rows that are long expired, and so stop nobody. */
function insertPlaceholders(digests: readonly string[]): Statement {
  const rows = digests.toSorted().map((digest) => sql`(${digest}, '', 0, ${NOW} + ${PLACEHOLDER_MS})`);
  return sql`INSERT INTO dedupe_claims (digest, fingerprint, expires_at, sweep_at) VALUES ${list(rows)}
    ON DUPLICATE KEY UPDATE digest = digest`;
}

/** The stored texts are JSON, where an escape means the same. So no connection's character set can damage them. */
function inAscii({ text, values }: Statement): Statement {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return { text, values: values.map((value) => String(value).replace(/[\u0080-\uffff]/g, escaped)) };
}

class MysqlTransaction extends SqlTransaction {
  /** A deadlock ends the transaction, and the callback may swallow its error. The row with this name is then gone too. */
  readonly #marker = newOwner();
  readonly #hasSettings: boolean;
  /** Without the ledger's lock timeout a wait would have no limit of ours, so there is none, and the protocol asks again. */
  readonly #forUpdate: Statement;
  #stage: "plain" | "locked" | "calledBack" = "plain";
  #writesBefore: number | undefined;

  constructor(session: Session, noWait: boolean) {
    super(session, statements);
    this.#hasSettings = session.hasSettings === true;
    this.#forUpdate = raw(this.#hasSettings && !noWait ? "FOR UPDATE" : "FOR UPDATE NOWAIT");
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    this.#stage = "locked";
    const lock = sql`SELECT ${statements.claimColumns()} FROM ${CLAIMS_BY_KEY}
      WHERE digest IN (${list(locked)}) ${this.#forUpdate}`;
    const rows = locked.length > 0 ? yield* this.query(lock) : [];
    if (rows.length < locked.length)
      throw Object.assign(new Error("A row was deleted before the ledger could lock it."), {
        code: "ROW_SWEPT",
      });
    return new Map([...claimsIn(rows), ...(yield* this.read(onlyRead))]);
  }

  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    return attemptsIn(yield* this.query(sql`${statements.readAttempt(id)} ${this.#forUpdate}`))[0];
  }

  *delete(digests: readonly string[], ownAttemptId?: string): Program<void> {
    // A DELETE has no NOWAIT. After a callback it must wait, since the transaction cannot be repeated.
    if (!this.#hasSettings && this.#stage !== "calledBack")
      yield* this.query(
        sql`SELECT digest FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(digests)}) ${this.#forUpdate}`,
      );
    yield* this.send(
      sql`DELETE dedupe_claims FROM ${CLAIMS_BY_KEY} WHERE ${statements.deletable(digests, ownAttemptId)}`,
    );
  }

  /**
   * A plain transaction may have no table for the marker, so it gets a savepoint. MySQL cannot prepare that
   * statement, and an ORM whose connection the driver does not hold may prepare them all.
   */
  *beforeCallback(watchWrites: boolean): Program<void> {
    const isPlain = this.#stage === "plain";
    if (!isPlain) yield* this.send(insertPlaceholders([this.#marker]));
    else if (this.#hasSettings) yield* this.setSavepoint();
    if (this.#hasSettings) yield* this.send(raw(isPlain ? OWN_TIMEOUTS : OWN_LOCK_TIMEOUT));
    if (watchWrites) this.#writesBefore = yield* this.#countWrites();
  }

  *afterCallback(): Program<boolean | undefined> {
    const before = this.#writesBefore;
    const wrote = before === undefined ? undefined : (yield* this.#countWrites()) !== before;
    if (this.#stage !== "plain") {
      if ((yield* this.read([this.#marker])).size === 0) throw lostTransaction("MySQL");
      this.#stage = "calledBack";
      yield* this.delete([this.#marker]);
    } else if (this.#hasSettings) yield* this.releaseSavepoint("MySQL");
    return wrote;
  }

  /** Undefined where a proxy keeps the counts back, or an ORM renames their column. */
  *#countWrites(): Program<number | undefined> {
    const rows = yield* this.query(WRITE_COUNTS);
    return rows[0] && "Value" in rows[0]
      ? rows.reduce((sum, row) => sum + numberIn(row, "Value"), 0)
      : undefined;
  }

  protected override send(statement: Statement): Program<void> {
    return super.send(inAscii(statement));
  }
}

/**
 * Commits a row for each key that has none, so that the real transaction only locks rows that exist.
 * If it inserted them itself, the duplicates that wait behind it would deadlock when it rolls back.
 */
function* createMissing(session: Session, digests: readonly string[]): Program<void> {
  const found = yield* awaited(
    session.query(sql`SELECT digest FROM dedupe_claims WHERE digest IN (${list(digests)})`),
  );
  const present = new Set(digestsIn(found));
  const missing = digests.filter((digest) => !present.has(digest));
  if (missing.length > 0) yield session.send(insertPlaceholders(missing));
}

/** Locks only the rows that were found due, and none that is in use, so that it blocks no call. */
function* sweepDue(session: Session, due: readonly string[]): Program<number> {
  const lock = sql`SELECT digest FROM ${CLAIMS_BY_KEY}
    WHERE digest IN (${list(due)}) AND sweep_at <= ${NOW} FOR UPDATE SKIP LOCKED`;
  const locked = digestsIn(yield* awaited(session.query(lock)));
  if (locked.length > 0)
    yield session.send(sql`DELETE dedupe_claims FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(locked)})`);
  return locked.length;
}

const digestsIn = (rows: readonly Row[]): string[] => rows.map((row) => textIn(row, "digest"));

export function mysqlDatabase(driver: Driver): Database {
  return {
    async transaction(digests, body, { info, noWait = false } = {}) {
      if (digests.length > 0)
        await driver.transaction((session) => createMissing(session, digests), { settings: SETTINGS });
      return driver.transaction((session) => body(new MysqlTransaction(session, noWait)), {
        info,
        settings: SETTINGS,
      });
    },
    ...plainReads(statements, (statement) => driver.query(statement)),
    async sweep(limit) {
      const due = digestsIn(
        await driver.query(sql`SELECT digest FROM dedupe_claims WHERE sweep_at <= ${NOW} LIMIT ${limit}`),
      );
      return due.length > 0
        ? driver.transaction((session) => sweepDue(session, due), { settings: SETTINGS })
        : 0;
    },
  };
}
