// The statements that are alike in all dialects. The tables are a stored format: see docs/contributing/formats.md.
import {
  ATTEMPT_MARK,
  type AttemptCursor,
  type AttemptRow,
  type ClaimRow,
  type ClaimRows,
} from "../database.js";
import type { Row, Statement } from "../driver.js";
import { list, raw, sql } from "./sql.js";

/** Where the dialects' words differ. */
export interface Syntax {
  /** The database's clock, in epoch milliseconds. */
  now(): Statement;
  /** The clause that makes an INSERT replace these columns of a row with the same key. */
  replacing(key: string, columns: readonly string[]): string;
}

export const onConflict: Syntax["replacing"] = (key, columns) =>
  `ON CONFLICT (${key}) DO UPDATE SET ${columns.map((name) => `${name} = excluded.${name}`).join(", ")}`;

export class Statements {
  readonly #now: Syntax["now"];
  readonly #replacingClaim: Statement;
  readonly #replacingAttempt: Statement;

  constructor({ now, replacing }: Syntax) {
    this.#now = now;
    this.#replacingClaim = raw(replacing("digest", ["fingerprint", "result", "expires_at", "sweep_at"]));
    this.#replacingAttempt = raw(replacing("id", ["state"]));
  }

  /** The columns that `claimsIn` reads. */
  claimColumns(): Statement {
    return sql`digest, fingerprint, result, expires_at - ${this.#now()} AS remaining`;
  }

  readClaims(digests: readonly string[]): Statement {
    return sql`SELECT ${this.claimColumns()} FROM dedupe_claims WHERE digest IN (${list(digests)})`;
  }

  writeClaims(rows: readonly ClaimRow[], graceMs: number): Statement {
    const now = this.#now();
    const fromNow = (ms: number): Statement | undefined =>
      ms === Infinity ? undefined : sql`${now} + ${ms}`;
    const values = rows.map(
      ({ digest, fingerprint, result, remainingMs }) =>
        sql`(${digest}, ${fingerprint}, ${result}, ${fromNow(remainingMs)}, ${fromNow(remainingMs + graceMs)})`,
    );
    return sql`INSERT INTO dedupe_claims (digest, fingerprint, result, expires_at, sweep_at)
      VALUES ${list(values)} ${this.#replacingClaim}`;
  }

  /** The WHERE clause of `Transaction.delete`. */
  deletable(digests: readonly string[], ownAttemptId = ""): Statement {
    return sql`digest IN (${list(digests)})
      AND (result IS NULL OR substr(result, 1, 1) <> ${ATTEMPT_MARK} OR result = ${ATTEMPT_MARK + ownAttemptId})`;
  }

  /** The columns that `attemptsIn` reads. Prisma would cut a bare INTEGER column of SQLite to 32 bits, hence `+ 0`. */
  attemptColumns(): Statement {
    return sql`id, state, started_at + 0 AS started, ${this.#now()} - started_at AS age`;
  }

  readAttempt(id: string): Statement {
    return sql`SELECT ${this.attemptColumns()} FROM dedupe_steps WHERE id = ${id}`;
  }

  /** The clock is read in a subquery, and so only once, which lets the index serve the comparison. */
  oldestAttempts(olderThanMs: number, limit: number, after?: AttemptCursor): Statement {
    const later = after
      ? sql`AND started_at >= ${after.startedAt} AND (started_at > ${after.startedAt} OR id > ${after.id})`
      : raw("");
    return sql`SELECT ${this.attemptColumns()} FROM dedupe_steps
      WHERE started_at <= (SELECT ${this.#now()} - ${olderThanMs}) ${later} ORDER BY started_at, id LIMIT ${limit}`;
  }

  saveAttempt(id: string, state: string): Statement {
    return sql`INSERT INTO dedupe_steps (id, state, started_at) VALUES (${id}, ${state}, ${this.#now()})
      ${this.#replacingAttempt}`;
  }

  deleteAttempt(id: string): Statement {
    return sql`DELETE FROM dedupe_steps WHERE id = ${id}`;
  }
}

/** Some drivers return a column with a binary collation as bytes. */
export function textOf(value: unknown): string {
  return value instanceof Uint8Array ? Buffer.from(value).toString() : String(value);
}

export function claimsIn(rows: readonly Row[]): ClaimRows {
  const claims = rows.map(
    ({ digest, fingerprint, result, remaining }): ClaimRow => ({
      digest: textOf(digest),
      fingerprint: textOf(fingerprint),
      result: result == null ? undefined : textOf(result),
      remainingMs: Number(remaining ?? Infinity),
    }),
  );
  return new Map(claims.map((claim) => [claim.digest, claim]));
}

export function attemptsIn(rows: readonly Row[]): AttemptRow[] {
  return rows.map(({ id, state, started, age }) => ({
    id: textOf(id),
    state: textOf(state),
    startedAt: Number(started),
    ageMs: Number(age),
  }));
}
