// The statements that are alike in all dialects. The tables are a stored format: see docs/formats.md.
import type { ClaimRow, ClaimRows } from "../database.js";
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

  constructor({ now, replacing }: Syntax) {
    this.#now = now;
    this.#replacingClaim = raw(replacing("digest", ["fingerprint", "result", "expires_at", "sweep_at"]));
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
