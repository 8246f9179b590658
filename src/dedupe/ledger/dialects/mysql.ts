// On MySQL a new key's row is inserted in the user's own transaction. It is the key's lock. It is also the proof
// that the transaction has outlasted the callback, which may have swallowed the error of a deadlock.
import { newOwner } from "../../owner.js";
import {
  type AttemptRow,
  type Callback,
  type ClaimRow,
  type ClaimRows,
  type Database,
  TABLE_TIMEOUT_MS,
} from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import {
  asTableLocked,
  codedError,
  isContention,
  isOutage,
  KEY_LOCKED,
  lostTransaction,
  outlivedTransaction,
} from "../errors.js";
import { awaited, type Program } from "../program.js";
import {
  CLAIMS_BY_KEY,
  inAscii,
  insertPlaceholders,
  NEVER_ENDING,
  NOW,
  OWN_LOCK_TIMEOUT,
  SETTINGS,
  statements,
  WRITE_COUNTS,
} from "./mysql-statements.js";
import { openingFor, plainReads, SqlTransaction, transactOn } from "./sql-transaction.js";
import { attemptsIn, claimsIn, list, raw, sql, textIn } from "./statements.js";

const DEADLOCK = 1213;

/** Takes the table's lock, and no row's. MySQL's timeout for that is a second at least, hence the hint. MariaDB obeys NOWAIT. */
function* lockTable(session: Session): Program<void> {
  try {
    yield session.query(
      sql`SELECT /*+ MAX_EXECUTION_TIME(${TABLE_TIMEOUT_MS}) */ digest FROM dedupe_claims WHERE false FOR UPDATE NOWAIT`,
    );
  } catch (error) {
    throw asTableLocked(error);
  }
}

/** What the transactions of one ledger have found out about its client. */
interface Client {
  /** Until it has, even a new row is read. A client that garbles rows then fails its first call, not its first duplicate. */
  hasReadRow: boolean;
}

class MysqlTransaction extends SqlTransaction {
  /** The fingerprint of this transaction's placeholders. */
  readonly #owner = newOwner();
  readonly #session: Session;
  readonly #client: Client;
  readonly #hasSettings: boolean;
  readonly #noWait: boolean;
  /** The keys that `missingKeys` found, if it was asked. No other key then needs an INSERT. */
  readonly #missing: ReadonlySet<string> | undefined;
  /** Without the ledger's lock timeout a wait would have no limit of ours, so there is none, and the protocol asks again. */
  readonly #forUpdate: Statement;
  /**
   * While "unproven", the transaction may be gone. The next write proves it first, and there always is one,
   * since a placeholder is either filled or deleted.
   */
  #stage: "plain" | "locked" | "unproven" | "calledBack" = "plain";
  /** The placeholder that must outlast the callback. */
  #proof: string | undefined;
  #writesBefore: number | undefined;

  constructor(session: Session, client: Client, noWait: boolean, missing: ReadonlySet<string> | undefined) {
    super(session, statements);
    this.#session = session;
    this.#client = client;
    this.#hasSettings = session.hasSettings === true;
    this.#noWait = noWait;
    this.#missing = missing;
    this.#forUpdate = raw(this.#hasSettings && !noWait ? "FOR UPDATE" : "FOR UPDATE NOWAIT");
  }

  *lock(locked: readonly string[], onlyRead: readonly string[] = []): Program<ClaimRows> {
    this.#stage = "locked";
    if (this.#noWait) yield* lockTable(this.#session);
    const inserted = locked.filter((digest) => this.#missing?.has(digest) ?? true);
    const affected = inserted.length > 0 ? yield* this.#insertPlaceholders(inserted) : undefined;
    // If every row is new, there is nothing to read.
    if (inserted.length === locked.length && affected === locked.length && this.#client.hasReadRow) {
      for (const digest of locked) this.placeholders.add(digest);
      return yield* this.read(onlyRead);
    }
    const lock = sql`SELECT ${statements.claimColumns()} FROM ${CLAIMS_BY_KEY}
      WHERE digest IN (${list(locked)}) ${this.#forUpdate}`;
    const claims = claimsIn(locked.length > 0 ? yield* this.query(lock) : []);
    if (claims.size < locked.length)
      throw codedError(KEY_LOCKED, "A row was deleted before the ledger could lock it.");
    if (claims.size > 0) this.#client.hasReadRow = true;
    for (const { digest, fingerprint } of claims.values())
      if (fingerprint === this.#owner) this.placeholders.add(digest);
    return new Map([...claims, ...(yield* this.read(onlyRead))]);
  }

  /** Gives MySQL's count of affected rows, if the driver can. */
  *#insertPlaceholders(digests: readonly string[]): Program<number | undefined> {
    const { execute } = this.#session;
    const insert = insertPlaceholders(digests, this.#owner);
    return execute ? yield* awaited(execute(insert)) : void (yield* this.send(insert));
  }

  *lockAttempt(id: string): Program<AttemptRow | undefined> {
    return attemptsIn(yield* this.query(sql`${statements.readAttempt(id)} ${this.#forUpdate}`))[0];
  }

  /** For one new key, an UPDATE that must find the placeholder is both the write and the proof. */
  override *write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    const { execute } = this.#session;
    const row = rows.length === 1 ? rows[0] : undefined;
    if (!execute || !row || this.#stage !== "unproven" || !this.placeholders.delete(row.digest))
      return yield* super.write(rows, graceMs);
    const { digest, fingerprint, result, remainingMs } = row;
    const fill = sql`UPDATE ${CLAIMS_BY_KEY} SET fingerprint = ${fingerprint}, result = ${result},
      expires_at = ${statements.fromNow(remainingMs)}, sweep_at = ${statements.fromNow(remainingMs + graceMs)}
      WHERE digest = ${digest} AND fingerprint = ${this.#owner}`;
    yield* this.#proveBy(async () => (await execute(inAscii(fill))) === 1);
  }

  protected *deleteRows(digests: readonly string[], ownAttemptId?: string): Program<void> {
    // A DELETE has no NOWAIT. After a callback it must wait, since the transaction cannot be repeated.
    if (!this.#hasSettings && (this.#stage === "plain" || this.#stage === "locked"))
      yield* this.query(
        sql`SELECT digest FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(digests)}) ${this.#forUpdate}`,
      );
    yield* this.send(
      sql`DELETE dedupe_claims FROM ${CLAIMS_BY_KEY} WHERE ${statements.deletable(digests, ownAttemptId)}`,
    );
  }

  /**
   * If no key is new, a placeholder under another name serves as the proof. A plain transaction may have no table,
   * so it gets a savepoint. MySQL cannot prepare that statement, and an ORM whose connection the driver does not
   * hold may prepare them all.
   */
  *beforeCallback(watchWrites: boolean): Program<void> {
    if (this.#stage === "plain") {
      if (this.#hasSettings) yield* this.setSavepoint();
    } else {
      if (this.placeholders.size === 0) {
        yield* this.#insertPlaceholders([this.#owner]);
        this.placeholders.add(this.#owner);
      }
      [this.#proof] = this.placeholders;
    }
    if (this.#hasSettings) yield* this.send(raw(OWN_LOCK_TIMEOUT));
    if (watchWrites) this.#writesBefore = yield* this.#countWrites();
  }

  /** The client is told to retry after a deadlock, which is safe only if nothing has committed since. */
  override *run(callback: Callback): Program<unknown> {
    try {
      return yield* super.run(callback);
    } catch (cause) {
      const isAtRisk = !this.#hasSettings && this.#proof !== undefined && isContention(cause);
      throw isAtRisk && (yield* this.#ranOnAfterEnd()) ? outlivedTransaction({ cause }) : cause;
    }
  }

  /** MySQL keeps a statement's errors until the next one that uses a table. */
  *#ranOnAfterEnd(): Program<boolean> {
    const errors = yield* this.#queryIfAble(raw("SHOW ERRORS"));
    if (errors?.some((row) => Number(row.Code ?? row.code) === DEADLOCK)) return false;
    // An ORM that refuses this statement has refused the callback's too.
    return (yield* this.#queryIfAble(this.#findProof()))?.length === 0;
  }

  *afterCallback(): Program<boolean | undefined> {
    const before = this.#writesBefore;
    const after = before === undefined ? undefined : yield* this.#countWrites();
    if (this.#stage !== "plain") this.#stage = "unproven";
    else if (this.#hasSettings) yield* this.releaseSavepoint("MySQL");
    return after === undefined ? undefined : after !== before;
  }

  *#prove(): Program<void> {
    if (this.#stage === "unproven")
      yield* this.#proveBy(async () => (await this.#session.query(this.#findProof())).length > 0);
  }

  *#proveBy(findsPlaceholder: () => Promise<boolean>): Program<void> {
    const isFound = findsPlaceholder().catch((error) => {
      // If the row were still this transaction's, no other could be in the way.
      if (isContention(error)) return false;
      throw error;
    });
    if (!(yield* awaited(isFound)))
      throw this.#hasSettings ? lostTransaction("MySQL") : outlivedTransaction();
    this.#stage = "calledBack";
  }

  #findProof(): Statement {
    return sql`SELECT digest FROM dedupe_claims WHERE digest = ${this.#proof} AND fingerprint = ${this.#owner}`;
  }

  /** Undefined where a proxy keeps the counts back, or an ORM renames their column. */
  *#countWrites(): Program<number | undefined> {
    const rows = yield* this.#queryIfAble(WRITE_COUNTS);
    return rows?.[0] && "Value" in rows[0]
      ? rows.reduce((sum, row) => sum + Number(row.Value), 0)
      : undefined;
  }

  /** For a diagnostic, which must not fail the call. On MySQL its error leaves the transaction as it was. */
  *#queryIfAble(statement: Statement): Program<readonly Row[] | undefined> {
    try {
      return yield* this.query(statement);
    } catch (error) {
      if (isOutage(error)) throw error;
      return undefined;
    }
  }

  protected override *send(statement: Statement): Program<void> {
    yield* this.#prove();
    yield* super.send(inAscii(statement));
  }
}

/**
 * Those of the keys that have no row. Fails at once if another transaction has one, which an INSERT cannot do.
 * Looking for a missing row locks the gap around it, so this runs ahead of the transaction, and not inside.
 */
async function missingKeys(
  driver: Driver,
  digests: readonly string[],
  noWait: boolean,
): Promise<Set<string>> {
  const find = sql`SELECT digest FROM ${CLAIMS_BY_KEY} WHERE digest IN (${list(digests)}) FOR UPDATE NOWAIT`;
  function* afterTable(session: Session): Program<readonly Row[]> {
    yield* lockTable(session);
    return yield* awaited(session.query(find));
  }
  const present = new Set(digestsIn(await (noWait ? driver.transaction(afterTable) : driver.query(find))));
  return new Set(digests.filter((digest) => !present.has(digest)));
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
  const client: Client = { hasReadRow: false };
  return {
    async transaction(digests, body, options = {}) {
      const { info, noWait = false } = options;
      const opening = openingFor(digests, options);
      const settings = opening.neverEnds ? NEVER_ENDING : SETTINGS;
      // Only the ledger's own lock timeout bounds an INSERT's wait.
      const mayQueue = !noWait && driver.appliesSettings?.(info) === true;
      let missing: Set<string> | undefined;
      if (!mayQueue) missing = digests.length > 0 ? await missingKeys(driver, digests, noWait) : new Set();
      const open = (session: Session): SqlTransaction =>
        new MysqlTransaction(session, client, noWait, missing);
      return transactOn(driver, { ...opening, settings }, open, body);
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
