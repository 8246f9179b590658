import {
  type AttemptRow,
  type ClaimRows,
  type Database,
  IDLE_TIMEOUT_MS,
  LOCK_TIMEOUT_MS,
  SWEEP_TIMEOUT_MS,
} from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { ENDED_BY_CALLBACK } from "../errors.js";
import type { Program } from "../program.js";
import { plainReads, SqlTransaction } from "./sql-transaction.js";
import { attemptsIn, claimsIn, onConflict, raw, Statements, sql, textIn } from "./statements.js";

const NOW = raw("(date_part('epoch', clock_timestamp()) * 1000)::bigint");
const statements = new Statements({ now: () => NOW, replacing: onConflict });

/** Makes PostgreSQL end the transaction of a paused process, which frees its rows. */
const END_IF_IDLE = raw(`set_config('idle_in_transaction_session_timeout', '${IDLE_TIMEOUT_MS}', true)`);

const ROLE_AND_PATH = raw("current_setting('role') AS role, current_setting('search_path') AS path");

/** A setting that ends with the transaction, and an expression that fails once it has. */
const MARK_OPEN = raw("set_config('dedupe.open', 'yes', true)");
const ASSERT_OPEN = raw(
  `current_setting(CASE current_setting('dedupe.open', true) WHEN 'yes' THEN 'dedupe.open' ELSE '${ENDED_BY_CALLBACK}' END)`,
);
const CHECK_AFTER_CALLBACK = sql`SELECT ${ASSERT_OPEN} AS open, ${ROLE_AND_PATH}`;

function numbered({ text, values }: Statement): Statement {
  let count = 0;
  return { text: text.replaceAll("?", () => `$${++count}`), values };
}

/**
 * An INSERT has no NOWAIT, so a short timeout stands in for it. With less, the moment for which
 * PostgreSQL locks a table to add a page to it could pass for another call's row.
 */
const NO_WAIT_MS = 10;

const SAVE_LOCK_TIMEOUT = raw("set_config('dedupe.lock_timeout', current_setting('lock_timeout'), true)");
const RESTORE_LOCK_TIMEOUT = raw("set_config('lock_timeout', current_setting('dedupe.lock_timeout'), true)");

/** Saves the connection's lock timeout and puts this one in its place. Its value is the empty string. */
function replaceLockTimeout(ms: number): Statement {
  return sql`left(${SAVE_LOCK_TIMEOUT} || set_config('lock_timeout', '${ms}', true), 0)`;
}

/**
 * A statement that writes a table holds this lock on it until the transaction ends, or a savepoint is rolled back.
 * Unlike a count of rows, it needs no reading before the callback, and covers foreign tables.
 */
const TABLE_WRITTEN = raw(`SELECT 1 AS written FROM pg_locks JOIN pg_class ON pg_class.oid = relation
  WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock' AND relkind IN ('r', 'p', 'f', 'v')
  AND relname NOT IN ('dedupe_claims', 'dedupe_steps') LIMIT 1`);

/**
 * Locks each key, in sorted order so that crossed keys cannot deadlock. A missing row goes in as long
 * expired, and one that exists is touched. An upsert scans no index, so under SERIALIZABLE it takes no
 * predicate lock that would fail an unrelated call.
 *
 * It is one statement, since through an ORM each costs a round trip. So the lock timeout is shortened as
 * each row is made, and put back for the user's statements as that row is returned. `unnest` must stay in FROM:
 * beside it in a select list, the other columns are computed once more after the last row.
 */
function lockStatement(
  locked: readonly string[],
  onlyRead: readonly string[],
  shortenTimeout: Statement,
  settings: Statement,
): Statement {
  const columns = statements.claimColumns();
  const upsert = sql`INSERT INTO dedupe_claims AS claim (digest, fingerprint, expires_at)
    SELECT digest, ${shortenTimeout}, 0 FROM unnest(string_to_array(${locked.toSorted().join()}, ',')) AS digest
    ON CONFLICT (digest) DO UPDATE SET fingerprint = claim.fingerprint
    RETURNING ${columns}, ${RESTORE_LOCK_TIMEOUT} AS restored`;
  // The usual case, which PostgreSQL plans faster than the general one.
  if (locked.length > 0 && onlyRead.length === 0) return sql`${upsert}, ${settings}`;
  // The join gives `settings` a row even if no key has one.
  return sql`WITH locked AS (${upsert}) SELECT found.*, ${settings} FROM (SELECT) AS always LEFT JOIN (
      SELECT * FROM locked
      UNION ALL SELECT ${columns}, '' FROM dedupe_claims WHERE digest = ANY (string_to_array(${onlyRead.join()}, ','))
    ) AS found ON true`;
}

/**
 * `lockStatement` for one key that has no row, which takes much less time to plan. If the key has one,
 * this locks nothing, returns nothing, and leaves the lock timeout short.
 */
function lockNewStatement(digest: string, shortenTimeout: Statement, settings: Statement): Statement {
  return sql`INSERT INTO dedupe_claims (digest, fingerprint, expires_at) VALUES (${digest}, ${shortenTimeout}, 0)
    ON CONFLICT (digest) DO NOTHING RETURNING ${RESTORE_LOCK_TIMEOUT} AS restored, ${settings}`;
}

class PostgresTransaction extends SqlTransaction {
  readonly #endIfIdle: Statement;
  readonly #lockTimeoutMs: number;
  readonly #holdsBack: boolean;
  /** What the ledger's own statements run under. Unknown until the first of them. */
  #own: { readonly role: string; readonly path: string } | undefined;
  #watchesWrites = false;

  constructor(session: Session, endIfIdle: Statement, lockTimeoutMs: number) {
    super(session, statements);
    this.#endIfIdle = endIfIdle;
    this.#lockTimeoutMs = lockTimeoutMs;
    this.#holdsBack = session.holdsBack === true;
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    const settings = sql`${ROLE_AND_PATH}, ${MARK_OPEN} AS open, ${this.#endIfIdle} AS idle`;
    let shortenTimeout = replaceLockTimeout(this.#lockTimeoutMs);
    // Our own driver prepares its statements, and so has no planning to save.
    if (!this.#holdsBack && locked.length === 1 && onlyRead.length === 0) {
      const [inserted] = yield* this.query(lockNewStatement(locked[0] as string, shortenTimeout, settings));
      if (inserted) {
        this.#noteRoleAndPath(inserted);
        return new Map();
      }
      // The timeout is still short. Replacing it again would save ours as the connection's.
      shortenTimeout = raw("''");
    }
    const rows = yield* this.query(lockStatement(locked, onlyRead, shortenTimeout, settings));
    this.#noteRoleAndPath(rows[0]);
    return claimsIn(rows.filter(({ digest }) => digest !== null));
  }

  #noteRoleAndPath(row: Row | undefined): void {
    this.#own = { role: textIn(row, "role"), path: textIn(row, "path") };
  }

  /** Two tries of one attempt seldom overlap, so this does not wait, and the protocol asks again. */
  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    const rows = yield* this.query(sql`SELECT ${statements.attemptColumns()}, ${this.#endIfIdle} AS idle
      FROM dedupe_steps WHERE id = ${id} FOR UPDATE NOWAIT`);
    return attemptsIn(rows)[0];
  }

  /** Locks the rows in the order in which `lock` does, so that the two cannot deadlock. */
  delete(digests: readonly string[], ownAttemptId?: string): Program<void> {
    return this.send(sql`DELETE FROM dedupe_claims WHERE digest IN (SELECT digest FROM dedupe_claims
      WHERE ${statements.deletable(digests, ownAttemptId)} ORDER BY digest COLLATE "C" FOR UPDATE)`);
  }

  *beforeCallback(watchWrites: boolean): Program<void> {
    this.#watchesWrites = watchWrites;
    if (this.#own) return;
    // A plain transaction. This is a query, so that a BEGIN that the driver has held back goes with it.
    this.#noteRoleAndPath((yield* this.query(sql`SELECT ${ROLE_AND_PATH}, ${MARK_OPEN} AS open`))[0]);
  }

  /**
   * Row-level security sets a role or a search path that may not reach our tables, so both are put back.
   * Deferred triggers are run first, since they belong under the callback's. These statements also fail if the
   * callback swallowed an SQL error or ended the transaction, where some ORMs would report a successful COMMIT.
   */
  *afterCallback(): Program<boolean | undefined> {
    const own = this.#own;
    // Where statements travel with the COMMIT, sending them costs less than asking whether they are needed.
    const [found] = this.#holdsBack ? [] : yield* this.query(CHECK_AFTER_CALLBACK);
    if (!found || found.role !== own?.role || found.path !== own?.path) {
      yield* this.send(raw("SET CONSTRAINTS ALL IMMEDIATE"));
      yield* this.send(sql`SELECT ${ASSERT_OPEN} AS open, set_config('role', ${own?.role}, true) AS role,
        set_config('search_path', ${own?.path}, true) AS path`);
    }
    return this.#watchesWrites ? (yield* this.query(TABLE_WRITTEN)).length > 0 : undefined;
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
  const endIfIdle = survivesDisconnect ? END_IF_IDLE : raw("''");
  return {
    transaction(_digests, body, options) {
      const lockTimeoutMs = options?.noWait ? NO_WAIT_MS : LOCK_TIMEOUT_MS;
      return driver.transaction(
        (session) => body(new PostgresTransaction(session, endIfIdle, lockTimeoutMs)),
        options,
      );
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
