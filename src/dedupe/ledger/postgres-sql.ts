import pg from "pg";
import type { Retention } from "../stores/store.js";
import type { Rows } from "./ledger.js";

// Values go in as escaped literals: only a query without parameters can hold several statements,
// which lets the ledger's own work ride on the round trips of BEGIN and COMMIT.

/** How long a call waits for a duplicate's transaction. */
const LOCK_TIMEOUT_MS = 2000;
/** How long a paused process can sit on its rows before PostgreSQL ends its transaction. */
const IDLE_TIMEOUT_MS = 5000;

const NOW = "(date_part('epoch', clock_timestamp()) * 1000)::bigint";
const ROW = `digest, fingerprint, result, expires_at - ${NOW} AS remaining`;
const COLUMNS = "dedupe_claims AS claim (digest, fingerprint, result, expires_at, sweep_at)";

const literal = (text: string | undefined): string => (text === undefined ? "NULL" : pg.escapeLiteral(text));
const listOf = (digests: readonly string[]): string => digests.map(literal).join(",");
const fromNow = (ms: number): string => (ms === Infinity ? "NULL" : `${NOW} + ${ms}`);

/** Rows go in in digest order, so that two calls with crossed keys cannot deadlock. */
function upsert(
  { digests, fingerprint, graceMs }: Rows,
  retentions: readonly Retention[],
): string | undefined {
  const values = retentions.flatMap(({ ttlMs, result }, index) =>
    ttlMs === 0
      ? []
      : `(${listOf([digests[index] as string, fingerprint])},${literal(result)},${fromNow(ttlMs)},${fromNow(ttlMs + graceMs)})`,
  );
  if (values.length === 0) return undefined;
  return `INSERT INTO ${COLUMNS} VALUES ${values.sort().join(",")} ON CONFLICT (digest) DO UPDATE SET
    fingerprint = excluded.fingerprint, result = excluded.result,
    expires_at = excluded.expires_at, sweep_at = excluded.sweep_at`;
}

export function readSql(digests: readonly string[]): string {
  return `SELECT ${ROW} FROM dedupe_claims WHERE digest IN (${listOf(digests)})`;
}

/**
 * Opens the transaction and returns the keys' rows. Each key in `written` is locked: a missing row
 * goes in as long expired, and one that exists is touched. The callback's own statements get the
 * connection's own lock timeout back.
 */
export function beginSql(
  written: readonly string[],
  onlyRead: readonly string[],
  ownLockTimeout: string,
): string {
  const placeholders = written.map((digest) => `(${literal(digest)},'',NULL,0,0)`).sort();
  return [
    "BEGIN",
    `SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TIMEOUT_MS}`,
    `SET LOCAL lock_timeout = ${LOCK_TIMEOUT_MS}`,
    written.length > 0 &&
      `INSERT INTO ${COLUMNS} VALUES ${placeholders.join(",")}
       ON CONFLICT (digest) DO UPDATE SET fingerprint = claim.fingerprint RETURNING ${ROW}`,
    onlyRead.length > 0 && readSql(onlyRead),
    `SET LOCAL lock_timeout = ${literal(ownLockTimeout)}`,
  ]
    .filter(Boolean)
    .join(";");
}

export function commitSql(rows: Rows, retentions: readonly Retention[]): string {
  return `${upsert(rows, retentions) ?? ""};COMMIT`;
}

export function rememberSql(rows: Rows, retentions: readonly Retention[]): string | undefined {
  const sql = upsert(rows, retentions);
  return sql && `${sql} WHERE claim.expires_at <= ${NOW}`;
}

export function forgetSql(digests: readonly string[]): string {
  return `DELETE FROM dedupe_claims WHERE digest IN
    (SELECT digest FROM dedupe_claims WHERE digest IN (${listOf(digests)}) ORDER BY digest COLLATE "C" FOR UPDATE)`;
}

/** `now()` is stable where `clock_timestamp()` is not, and only a stable bound can use the index. */
export function sweepSql(limit: number): string {
  return `DELETE FROM dedupe_claims WHERE digest = ANY (ARRAY(
    SELECT digest FROM dedupe_claims WHERE sweep_at <= (date_part('epoch', now()) * 1000)::bigint
    ORDER BY sweep_at LIMIT ${limit} FOR UPDATE SKIP LOCKED))`;
}
