import { newOwner } from "../../owner.js";
import type { AttemptRow, ClaimRows, Database } from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { inOwnSession, OWN_LOCK_TIMEOUT } from "./mysql-session.js";
import { list, raw, sql } from "./sql.js";
import { plainReads, SqlTransaction } from "./sql-transaction.js";
import { attemptsIn, claimsIn, Statements, textOf } from "./statements.js";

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

  constructor(session: Session) {
    super(session, statements);
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    const lock = sql`SELECT ${statements.claimColumns()} FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(locked)}) FOR UPDATE`;
    const rows = locked.length > 0 ? yield* this.query(lock) : [];
    if (rows.length < locked.length)
      throw Object.assign(new Error("A row was deleted before the ledger could lock it."), {
        code: "ROW_SWEPT",
      });
    return new Map([...claimsIn(rows), ...(yield* this.read(onlyRead))]);
  }

  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    return attemptsIn(yield* this.query(sql`${statements.readAttempt(id)} FOR UPDATE`))[0];
  }

  delete(digests: readonly string[], ownAttemptId?: string): Program<void> {
    return this.send(
      sql`DELETE dedupe_claims FROM ${CLAIMS_BY_KEY} WHERE ${statements.deletable(digests, ownAttemptId)}`,
    );
  }

  override *beforeCallback(): Program<void> {
    yield* this.send(insertPlaceholders([this.#marker]));
    yield* this.send(OWN_LOCK_TIMEOUT);
  }

  *afterCallback(): Program<undefined> {
    if ((yield* this.read([this.#marker])).size === 0) throw lostTransaction("MySQL");
    yield* this.delete([this.#marker]);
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

/** Finds due rows without locks, and then locks only those, so that it blocks no call. */
function* sweepDue(session: Session, limit: number): Program<number> {
  const digestsOf = (statement: Statement): Program<readonly Row[]> => awaited(session.query(statement));
  const due = digestsIn(
    yield* digestsOf(sql`SELECT digest FROM dedupe_claims WHERE sweep_at <= ${NOW} LIMIT ${limit}`),
  );
  if (due.length === 0) return 0;
  const locked = digestsIn(
    yield* digestsOf(sql`SELECT digest FROM ${CLAIMS_BY_KEY}
      WHERE digest IN (${list(due)}) AND sweep_at <= ${NOW} FOR UPDATE SKIP LOCKED`),
  );
  if (locked.length > 0)
    yield session.send(sql`DELETE dedupe_claims FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(locked)})`);
  return locked.length;
}

const digestsIn = (rows: readonly Row[]): string[] => rows.map(({ digest }) => textOf(digest));

export function mysqlDatabase(driver: Driver): Database {
  const transaction = <T>(body: (session: Session) => Program<T>): Promise<T> =>
    driver.transaction((session) => inOwnSession(session, body));
  return {
    async transaction(digests, body) {
      if (digests.length > 0) await transaction((session) => createMissing(session, digests));
      return transaction((session) => body(new MysqlTransaction(session)));
    },
    ...plainReads(statements, (statement) => driver.query(statement)),
    sweep: async (limit) => (driver.isClosed?.() ? 0 : transaction((session) => sweepDue(session, limit))),
  };
}
