// PostgreSQL's own SQL. postgres.ts says when each statement is sent.
import { IDLE_TIMEOUT_MS } from "../database.js";
import type { Statement, Value } from "../driver.js";
import { ENDED_BY_CALLBACK } from "../errors.js";
import { onConflict, raw, Statements, sql } from "./statements.js";

const NOW = raw("(date_part('epoch', clock_timestamp()) * 1000)::bigint");
export const statements = new Statements({ now: () => NOW, replacing: onConflict });

/** Replaces each `?` with PostgreSQL's own placeholder. */
export function numbered(statement: Statement): Statement {
  const { text, values, onlyIf } = statement;
  if (!text.includes("?")) return statement;
  let count = 0;
  return { text: text.replaceAll("?", () => `$${++count}`), values, onlyIf };
}

/** Stands for a value in a `template`. */
const VALUE = raw("?");

type Template = (...values: Value[]) => Statement;

/** For a statement that every call sends. Its text is made once, which also makes it quick to look up. */
function template(statement: Statement): Template {
  const { text } = numbered(statement);
  return (...values) => ({ text, values });
}

/** Makes PostgreSQL end the transaction of a paused process, which frees its rows. */
export function endIfIdle(endsIfIdle: boolean): Statement {
  return raw(
    endsIfIdle ? `set_config('idle_in_transaction_session_timeout', '${IDLE_TIMEOUT_MS}', true)` : "''",
  );
}

const ISOLATION = raw("current_setting('transaction_isolation') AS isolation");
const ROLE_AND_PATH = raw("current_setting('role') AS role, current_setting('search_path') AS path");

/** A setting that ends with the transaction, and an expression that fails once it has. */
const MARK_OPEN = raw("set_config('dedupe.open', 'yes', true)");
const ASSERT_OPEN = raw(
  `current_setting(CASE current_setting('dedupe.open', true) WHEN 'yes' THEN 'dedupe.open' ELSE '${ENDED_BY_CALLBACK}' END)`,
);

/** The columns with which a transaction starts. */
export const OPENING = sql`${ISOLATION}, ${ROLE_AND_PATH}, ${MARK_OPEN} AS open`;
export const CHECK_AFTER_CALLBACK = sql`SELECT ${ASSERT_OPEN} AS open, ${ROLE_AND_PATH}`;

// Both take a role and a search path.
export const findOtherRoleOrPath = template(sql`SELECT 1 AS changed
  WHERE current_setting('role') <> ${VALUE} OR current_setting('search_path') <> ${VALUE}`);
export const restoreRoleAndPath = template(sql`SELECT ${ASSERT_OPEN} AS open,
  set_config('role', ${VALUE}, true) AS role, set_config('search_path', ${VALUE}, true) AS path`);

/** The first value that a transaction saves is kept, so that it can replace the timeout more than once. */
const SAVE_LOCK_TIMEOUT = raw(`set_config('dedupe.lock_timeout',
  coalesce(nullif(current_setting('dedupe.lock_timeout', true), ''), current_setting('lock_timeout')), true)`);
export const RESTORE_LOCK_TIMEOUT = raw(
  "set_config('lock_timeout', current_setting('dedupe.lock_timeout'), true)",
);

/** Saves the connection's lock timeout and puts this one in its place. Its value is the empty string. */
export function replaceLockTimeout(ms: number): Statement {
  return sql`left(${SAVE_LOCK_TIMEOUT} || set_config('lock_timeout', '${ms}', true), 0)`;
}

/** Advisory locks share one small table with all of the server's other locks. Further keys have only their rows. */
const MAX_ADVISORY_LOCKS = 16;

/**
 * A LIMIT that lets rows through only if no other transaction has these keys. It is what spares a call the queue
 * for a row, in which it would hold a connection. Safety rests on the rows alone, so a fleet may be mixed.
 * It stops at the first key that is taken, so of two calls with crossed keys one wins. The table's id keeps
 * the ledgers of two schemas apart. Its values are the keys.
 */
function onlyIfFree(keys: number): Statement {
  const oneTry = "pg_try_advisory_xact_lock(hashtextextended(?, 'dedupe_claims'::regclass::bigint))";
  return raw(`LIMIT CASE WHEN ${["true", ...Array(keys).fill(oneTry)].join(" AND ")} THEN NULL ELSE 0 END`);
}

/** How a transaction locks its keys. */
export interface Locking {
  /** How long it waits for a row whose holder has no advisory lock. */
  readonly timeoutMs: number;
  readonly endsIfIdle: boolean;
}

const settingsOf = ({ endsIfIdle }: Locking): Statement => sql`${OPENING}, ${endIfIdle(endsIfIdle)} AS idle`;

/**
 * Locks each key, in sorted order so that crossed keys cannot deadlock. A missing row goes in as long
 * expired, and one that exists is touched. An upsert scans no index, so under SERIALIZABLE it takes no
 * predicate lock that would fail an unrelated call.
 *
 * It is one statement, since through an ORM each costs a round trip. So the lock timeout is shortened as
 * each row is made, and put back for the user's statements as that row is returned. `unnest` must stay in FROM:
 * beside it in a select list, the other columns are computed once more after the last row.
 */
function lockSql(advisoryLocks: number, readsToo: boolean, locking: Locking): Statement {
  const columns = statements.claimColumns();
  const upsert = sql`INSERT INTO dedupe_claims AS claim (digest, fingerprint, expires_at)
    SELECT digest, ${replaceLockTimeout(locking.timeoutMs)}, 0 FROM unnest(string_to_array(${VALUE}, ',')) AS digest
    ${onlyIfFree(advisoryLocks)}
    ON CONFLICT (digest) DO UPDATE SET fingerprint = claim.fingerprint
    RETURNING ${columns}, ${RESTORE_LOCK_TIMEOUT} AS restored`;
  // The usual case, which PostgreSQL plans faster than the general one.
  if (!readsToo) return sql`${upsert}, ${settingsOf(locking)}`;
  // The join gives the settings a row even if no key has one.
  return sql`WITH locked AS (${upsert}) SELECT found.*, ${settingsOf(locking)} FROM (SELECT) AS always LEFT JOIN (
      SELECT * FROM locked
      UNION ALL SELECT ${columns}, '' FROM dedupe_claims WHERE digest = ANY (string_to_array(${VALUE}, ','))
    ) AS found ON true`;
}

/** By the arguments of `lockSql`, which have few values. */
const lockTemplates = new Map<string, Template>();

export function lockStatement(
  locked: readonly string[],
  onlyRead: readonly string[],
  locking: Locking,
): Statement {
  const sorted = locked.toSorted();
  const advisory = sorted.slice(0, MAX_ADVISORY_LOCKS);
  const readsToo = locked.length === 0 || onlyRead.length > 0;
  const shape = `${advisory.length} ${readsToo} ${locking.timeoutMs} ${locking.endsIfIdle}`;
  const lock = lockTemplates.get(shape) ?? template(lockSql(advisory.length, readsToo, locking));
  lockTemplates.set(shape, lock);
  return lock(sorted.join(), ...advisory, ...(readsToo ? [onlyRead.join()] : []));
}

/**
 * `lockStatement` for one key that is free and has no row, which takes much less time to plan. For any other key
 * it locks no row and returns nothing.
 */
export function lockNewStatement(digest: string, locking: Locking): Statement {
  const { text } = sql`INSERT INTO dedupe_claims (digest, fingerprint, expires_at)
    SELECT ${VALUE}::text, ${replaceLockTimeout(locking.timeoutMs)}, 0 ${onlyIfFree(1)}
    ON CONFLICT (digest) DO NOTHING RETURNING ${RESTORE_LOCK_TIMEOUT} AS restored, ${settingsOf(locking)}`;
  return { text, values: [digest, digest] };
}

/**
 * PostgreSQL numbers the statements of a transaction that write, and stamps each row with that number. So this
 * touches a row that is locked already. It needs no catalog, which a host may have revoked. A partition's row
 * would refuse to tell, and gives NULL.
 */
export function writeNumberStatement(digest: string): Statement {
  return sql`INSERT INTO dedupe_claims AS claim (digest, fingerprint, expires_at) VALUES (${digest}, '', 0)
    ON CONFLICT (digest) DO UPDATE SET fingerprint = claim.fingerprint
    RETURNING CASE WHEN tableoid = 'dedupe_claims'::regclass THEN cmin::text END AS number`;
}

/** PostgreSQL would rather scan a small table. Under SERIALIZABLE, that conflicts with every other call's rows. */
export const FORBID_SCANS =
  raw(`SELECT set_config('dedupe.seqscan', current_setting('enable_seqscan'), true) AS saved,
  set_config('enable_seqscan', 'off', true) AS forbidden`);
export const RESTORE_SCANS = raw(
  "SELECT set_config('enable_seqscan', current_setting('dedupe.seqscan'), true) AS restored",
);

/** A transaction gets its id with its first write. */
export const HAS_WRITTEN = raw("SELECT 1 AS written WHERE txid_current_if_assigned() IS NOT NULL");
