import type { AttemptRow, Callback, ClaimRow, ClaimRows, Database, Transaction } from "../database.js";
import type { Row, Session, Statement } from "../driver.js";
import { isOutage, lostTransaction } from "../errors.js";
import { awaited, type Program } from "../program.js";
import { attemptsIn, claimsIn, raw, type Statements } from "./statements.js";

/** The part of a transaction that is alike in all dialects. Each adds how it locks and deletes, and what it does around the callback. */
export abstract class SqlTransaction implements Transaction {
  readonly #session: Session;
  readonly #statements: Statements;

  constructor(session: Session, statements: Statements) {
    this.#session = session;
    this.#statements = statements;
  }

  abstract lock(locked: readonly string[], onlyRead?: readonly string[]): Program<ClaimRows>;
  abstract lockAttempt(id: string): Program<AttemptRow | undefined>;
  abstract delete(digests: readonly string[], ownAttemptId?: string): Program<void>;
  abstract beforeCallback(watchWrites: boolean): Program<void>;
  abstract afterCallback(): Program<boolean | undefined>;

  run(callback: Callback): Program<unknown> {
    return awaited(this.#session.run(callback));
  }

  *read(digests: readonly string[]): Program<ClaimRows> {
    return claimsIn(digests.length > 0 ? yield* this.query(this.#statements.readClaims(digests)) : []);
  }

  write(rows: readonly ClaimRow[], graceMs: number): Program<void> {
    return this.send(this.#statements.writeClaims(rows, graceMs));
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
