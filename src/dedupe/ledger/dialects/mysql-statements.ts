// MySQL's own SQL. mysql.ts says when each statement is sent.
import { IDLE_TIMEOUT_MS, LOCK_TIMEOUT_MS } from "../database.js";
import type { SessionSettings, Statement } from "../driver.js";
import { list, raw, Statements, sql } from "./statements.js";

export const OWN_LOCK_TIMEOUT = "SET SESSION innodb_lock_wait_timeout = @dedupe_lock_wait";

/**
 * MySQL has no settings that end with a transaction, so these are only for a connection that the driver holds.
 * With autocommit on, whatever a callback wrote after a swallowed deadlock would commit by itself.
 */
export const NEVER_ENDING: SessionSettings = {
  set: `SET @dedupe_autocommit = @@session.autocommit, @dedupe_wait = @@session.wait_timeout,
    @dedupe_lock_wait = @@session.innodb_lock_wait_timeout, SESSION autocommit = 0,
    SESSION innodb_lock_wait_timeout = ${LOCK_TIMEOUT_MS / 1000}`,
  restore: `${OWN_LOCK_TIMEOUT}, SESSION wait_timeout = @dedupe_wait, SESSION autocommit = @dedupe_autocommit`,
};

/** `wait_timeout` ends the connection of a paused process, which frees its rows. */
export const SETTINGS: SessionSettings = {
  ...NEVER_ENDING,
  set: `${NEVER_ENDING.set}, SESSION wait_timeout = ${IDLE_TIMEOUT_MS / 1000}`,
};

/** How many statements of each kind that writes this connection has run. It needs no privilege. */
export const WRITE_COUNTS = raw(
  "SHOW SESSION STATUS WHERE Variable_name REGEXP '^Com_(insert|update|delete|replace|load)'",
);

export const NOW = raw("(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(3)) DIV 1000)");
export const statements = new Statements({
  now: () => NOW,
  replacing: (_key, columns) =>
    `ON DUPLICATE KEY UPDATE ${columns.map((name) => `${name} = VALUES(${name})`).join(", ")}`,
});

/** On a small table MySQL would rather scan, and so lock every row. The primary key also fixes the order of locking. */
export const CLAIMS_BY_KEY = raw("dedupe_claims FORCE INDEX (PRIMARY)");
/** How long the sweep leaves a placeholder alone. One is committed only by mistake, as by DDL in the callback. */
const PLACEHOLDER_MS = 60_000;
/** A `sweep_at` that never comes, as NULL does not. */
const NEVER = 2 ** 52;

/**
 * Locks each key's row, and first makes one that is long expired if there is none. When a transaction that did so
 * rolls back, those that wait for its row may deadlock. None of them has run its callback, so the losers start over.
 *
 * MySQL counts a row that it inserts as 1, and one that it changes as 2. One that it leaves as it was may count as 1
 * too, depending on the client. So a row that exists is changed, in a way that does no harm if it is committed.
 */
export function insertPlaceholders(digests: readonly string[], owner: string): Statement {
  const rows = digests.toSorted().map((digest) => sql`(${digest}, ${owner}, 0, ${NOW} + ${PLACEHOLDER_MS})`);
  return sql`INSERT INTO dedupe_claims (digest, fingerprint, expires_at, sweep_at) VALUES ${list(rows)}
    ON DUPLICATE KEY UPDATE sweep_at = IFNULL(sweep_at, ${NEVER}) + 1`;
}

/** The stored texts are JSON, where an escape means the same. So no connection's character set can damage them. */
export function inAscii({ text, values }: Statement): Statement {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return { text, values: values.map((value) => String(value).replace(/[\u0080-\uffff]/g, escaped)) };
}
