// The statements that are alike in all dialects. The tables are a stored format: see docs/contributing/formats.md.
import {
  ATTEMPT_MARK,
  type AttemptCursor,
  type AttemptRow,
  type ClaimRow,
  type ClaimRows,
} from "../database.js";
import type { Row, Statement, Value } from "../driver.js";

type Part = string | number | undefined | Statement;

/**
 * Builds a statement with `?` placeholders. A string becomes a bound value, and so stays text whatever
 * it holds. A number is written out, since drivers disagree on the type of a bound one. Undefined is NULL.
 */
export function sql(pieces: TemplateStringsArray, ...parts: readonly Part[]): Statement {
  return joined(parts, (index) => pieces[index] ?? "");
}

/** The parts, with commas between them. */
export function list(parts: readonly Part[]): Statement {
  return joined(parts, (index) => (index > 0 && index < parts.length ? "," : ""));
}

/** SQL that is written in this library. Never a user's text. */
export function raw(text: string): Statement {
  return { text, values: [] };
}

function joined(parts: readonly Part[], textBefore: (index: number) => string): Statement {
  const values: Value[] = [];
  let text = textBefore(0);
  for (const [index, part] of parts.entries()) {
    if (typeof part === "string") values.push(part);
    else if (typeof part === "object") for (const value of part.values) values.push(value);
    text += typeof part === "object" ? part.text : typeof part === "string" ? "?" : (part ?? "NULL");
    text += textBefore(index + 1);
  }
  return { text, values };
}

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

  /** The value of `expires_at` or `sweep_at`, which is NULL for never. */
  fromNow(ms: number): Statement | undefined {
    return ms === Infinity ? undefined : sql`${this.#now()} + ${ms}`;
  }

  writeClaims(rows: readonly ClaimRow[], graceMs: number): Statement {
    const values = rows.map(
      ({ digest, fingerprint, result, remainingMs }) =>
        sql`(${digest}, ${fingerprint}, ${result}, ${this.fromNow(remainingMs)}, ${this.fromNow(remainingMs + graceMs)})`,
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

/** A row that is not as the ledger asked for it must never pass for a free key, or for another result. */
function misshapen(row: Row | undefined, column: string): TypeError {
  return new TypeError(
    `The ledger cannot read the column "${column}" in a row with {${Object.keys(row ?? {}).join(", ")}}. Its rows must reach it as the database sent them: turn off what renames, nests or parses columns, such as mysql2's nestTables.`,
  );
}

/** Some drivers return a column with a binary collation as bytes. */
export function textIn(row: Row | undefined, column: string): string {
  const value = row?.[column];
  if (typeof value === "string") return value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  throw misshapen(row, column);
}

/** Drivers return a 64-bit integer as a number, a bigint, a string or a class of their own. */
export function numberIn(row: Row | undefined, column: string): number {
  const value = row?.[column];
  const number = typeof value === "number" ? value : Number(String(value));
  if (Number.isNaN(number)) throw misshapen(row, column);
  return number;
}

export function claimsIn(rows: readonly Row[]): ClaimRows {
  const claims = new Map<string, ClaimRow>();
  for (const row of rows) {
    const digest = textIn(row, "digest");
    claims.set(digest, {
      digest,
      fingerprint: textIn(row, "fingerprint"),
      result: isNull(row, "result") ? undefined : textIn(row, "result"),
      remainingMs: isNull(row, "remaining") ? Infinity : numberIn(row, "remaining"),
    });
  }
  return claims;
}

const isNull = (row: Row, column: string): boolean => row[column] == null && column in row;

export function attemptsIn(rows: readonly Row[]): AttemptRow[] {
  return rows.map((row) => ({
    id: textIn(row, "id"),
    state: textIn(row, "state"),
    startedAt: numberIn(row, "started"),
    ageMs: numberIn(row, "age"),
  }));
}
