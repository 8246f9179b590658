import type {
  AttemptRow,
  Callback,
  ClaimRow,
  ClaimRows,
  Database,
  Transaction,
  TransactionOptions,
} from "../database.js";
import type { Driver, Opening, Row, Session, Statement } from "../driver.js";
import { isOutage, lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { IdleWatch } from "./idle-watch.js";
import { attemptsIn, claimsIn, raw, type Statements } from "./statements.js";

/** The part of a transaction that is alike in all dialects. Each adds how it locks and deletes, and what it does around the callback. */
export abstract class SqlTransaction implements Transaction {
  /** Undefined if nothing limits the callback's time. */
  idleWatch: IdleWatch | undefined;
  /** The rows that were inserted only to be locked, and have not been written or deleted since. */
  protected readonly placeholders = new Set<string>();
  readonly #session: Session;
  readonly #statements: Statements;

  constructor(session: Session, statements: Statements) {
    this.#session = session;
    this.#statements = statements;
  }

  abstract lock(locked: readonly string[], onlyRead?: readonly string[]): Program<ClaimRows>;
  abstract lockAttempt(id: string): Program<AttemptRow | undefined>;
  abstract beforeCallback(watchWrites: boolean): Program<void>;
  abstract afterCallback(): Program<boolean | undefined>;

  protected abstract deleteRows(digests: readonly string[], ownAttemptId?: string): Program<void>;

  /** Runs the whole of a transaction's body. */
  *around<T>(body: (tx: Transaction) => Program<T>): Program<T> {
    const value = yield* body(this);
    if (this.placeholders.size > 0) yield* this.delete([...this.placeholders]);
    return value;
  }

  run(callback: Callback): Program<unknown> {
    const run = (): Program<unknown> => awaited(this.#session.run(callback));
    return this.idleWatch ? this.idleWatch.during(run) : run();
  }

  *read(digests: readonly string[]): Program<ClaimRows> {
    return claimsIn(digests.length > 0 ? yield* this.query(this.#statements.readClaims(digests)) : []);
  }

  write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    for (const { digest } of rows) this.placeholders.delete(digest);
    return this.send(this.#statements.writeClaims(rows, graceMs));
  }

  delete(digests: readonly string[], ownAttemptId?: string): Program<void> {
    for (const digest of digests) this.placeholders.delete(digest);
    return this.deleteRows(digests, ownAttemptId);
  }

  saveAttempt(id: string, state: string): Program<void> {
    return this.send(this.#statements.saveAttempt(id, state));
  }

  deleteAttempt(id: string): Program<void> {
    return this.send(this.#statements.deleteAttempt(id));
  }

  /** A savepoint ends with its transaction, so it shows whether that has outlasted the callback, and needs no table. */
  protected setSavepoint(): Program<void> {
    return this.send(raw("SAVEPOINT dedupe_callback"));
  }

  protected *releaseSavepoint(database: string): Program<void> {
    try {
      yield* this.send(raw("RELEASE SAVEPOINT dedupe_callback"));
    } catch (cause) {
      throw isOutage(cause) ? cause : Object.assign(lostTransaction(database), { cause });
    }
  }

  protected query(statement: Statement): Program<readonly Row[]> {
    return awaited(this.#session.query(statement));
  }

  protected *send(statement: Statement): Program<void> {
    yield this.#session.send(statement);
  }
}

/** A `once` that has no keys keeps no other call waiting, so there is no reason to end it. */
export function openingFor(
  digests: readonly string[],
  { info, neverEnds, onDiscard }: TransactionOptions,
): Opening {
  return { info, onDiscard, neverEnds: neverEnds === true || (info !== undefined && digests.length === 0) };
}

/** Runs `body` in the dialect's transaction, which `open` makes from the driver's. */
export async function transactOn<T>(
  driver: Driver,
  opening: Opening,
  open: (session: Session) => SqlTransaction,
  body: (tx: Transaction) => Program<T>,
): Promise<T> {
  let idleWatch: IdleWatch | undefined;
  try {
    return await driver.transaction((session) => {
      const tx = open(session);
      idleWatch = opening.info && !opening.neverEnds ? new IdleWatch() : undefined;
      tx.idleWatch = idleWatch;
      return tx.around(body);
    }, opening);
  } catch (error) {
    throw idleWatch ? idleWatch.explain(error) : error;
  }
}

/** The reads outside a transaction, which are alike in all dialects too. */
export function plainReads(
  statements: Statements,
  query: (statement: Statement) => Promise<readonly Row[]>,
): Pick<Database, "read" | "attempts"> {
  return {
    read: async (digests) => claimsIn(await query(statements.readClaims(digests))),
    attempts: async (olderThanMs, limit, after) =>
      attemptsIn(await query(statements.oldestAttempts(olderThanMs, limit, after))),
  };
}
