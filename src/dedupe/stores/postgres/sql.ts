// All that the store keeps in PostgreSQL: one table, and one procedure that works on it. Both are stored formats
// (docs/contributing/formats.md). A procedure that behaves differently needs a new name, since old and new
// processes share a database during a deploy, and only a missing procedure is ever created.
import { type Check, checkOptions } from "../../options.js";

export const DEFAULT_SCHEMA = "dedupe";

/** No quote and no dollar sign, so the name is safe within the procedure's body. */
export const A_SCHEMA: Check = [
  'a name of 1 to 63 letters, digits, "_" and "-", which does not start with "pg_"',
  (value) => typeof value === "string" && /^(?!pg_)[\w-]{1,63}$/.test(value),
];

const CREATE_SCHEMA = `CREATE SCHEMA IF NOT EXISTS "dedupe"`;

// Every call leaves a dead row behind, so autovacuum is told to come sooner than it does by default.
const CREATE_TABLE = `CREATE TABLE IF NOT EXISTS "dedupe".dedupe_store (
  digest text COLLATE "C" PRIMARY KEY,
  state text NOT NULL,
  owner text NOT NULL,
  fingerprint text NOT NULL,
  result bytea,
  in_ledger boolean NOT NULL,
  expires_at timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 1000)`;

const CREATE_INDEX = `CREATE INDEX IF NOT EXISTS dedupe_store_expires_at ON "dedupe".dedupe_store (expires_at)`;

const CREATE_PROCEDURE = `CREATE OR REPLACE PROCEDURE "dedupe".dedupe_store_v1(
  -- A list of rounds, which run in order. A round is a list of requests, of which at most one writes to each key:
  -- [[{ "operation": 0, "action": "acquire", "digest": "a", "owner": "me", "fingerprint": "", "ttl_ms": 5000 }]]
  rounds jsonb,
  -- How many expired rows to delete afterwards, at most.
  sweep_limit integer,
  lock_timeout_ms integer,
  -- { "found": for each round, the live records that it met, by digest; "swept": how many rows were deleted }
  INOUT reply text DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
  moment timestamptz;
  requests jsonb;
  found_in_round json;
  found_in_rounds json[] := '{}';
  swept integer := 0;
BEGIN
  -- Each statement must see what was committed while this one waited for its locks.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
  END IF;

  -- For this transaction only. A plan is cached, and must still be good once an empty table has grown.
  PERFORM set_config('synchronous_commit', 'off', true),
          set_config('lock_timeout', lock_timeout_ms::text, true),
          set_config('plan_cache_mode', 'force_generic_plan', true),
          set_config('enable_seqscan', 'off', true);

  -- A free key has no row to lock, so keys are locked by their hash: in order, which rules out deadlocks,
  -- and with only 1024 locks in all, since the server's lock table is small and shared.
  PERFORM pg_advisory_xact_lock('"dedupe".dedupe_store'::regclass::oid::integer, stripe)
  FROM (
    SELECT DISTINCT hashtext(request ->> 'digest') & 1023 AS stripe
    FROM jsonb_array_elements(rounds) AS round, jsonb_array_elements(round) AS request
    WHERE request ->> 'action' <> 'read'
    ORDER BY stripe
  ) AS stripes;

  moment := clock_timestamp();

  FOR requests IN SELECT jsonb_array_elements(rounds) LOOP
    WITH request AS (
      SELECT asked.*,
             live.state AS live_state,
             live.owner AS live_owner,
             live.digest IS NULL AS is_free,
             (live.state = 'running' AND live.owner = asked.owner) IS TRUE AS is_held,
             CASE WHEN live.digest IS NOT NULL THEN json_build_array(
               live.state, live.owner, live.fingerprint, encode(live.result, 'base64'), live.in_ledger,
               1000 * (date_part('epoch', live.expires_at) - date_part('epoch', moment))
             ) END AS live_record
      FROM jsonb_to_recordset(requests) AS asked (
        operation integer, action text, digest text COLLATE "C", owner text, fingerprint text,
        ttl_ms double precision, result text, in_ledger boolean
      )
      -- LIMIT makes this one look-up in the primary key for each request, whatever the table's statistics say.
      LEFT JOIN LATERAL (
        SELECT * FROM "dedupe".dedupe_store WHERE digest = asked.digest LIMIT 1
      ) AS live ON live.expires_at > moment
    ),
    written AS (
      INSERT INTO "dedupe".dedupe_store (digest, state, owner, fingerprint, result, in_ledger, expires_at)
      SELECT digest,
             CASE action WHEN 'keep' THEN 'kept' ELSE 'running' END,
             owner,
             fingerprint,
             decode(result, 'base64'),
             in_ledger IS TRUE AND ttl_ms IS NULL,
             coalesce(moment + ttl_ms * interval '1 millisecond', 'infinity')
      FROM request
      WHERE CASE action
        -- All of an operation's keys, or none.
        WHEN 'acquire' THEN operation NOT IN (SELECT operation FROM request WHERE NOT (is_free OR is_held))
        WHEN 'renew' THEN is_held
        -- A success is kept although its lease ran out, unless the ledger may have forgotten the key since.
        WHEN 'keep' THEN is_held OR (is_free AND in_ledger IS NOT TRUE)
      END
      ON CONFLICT (digest) DO UPDATE SET
        state = excluded.state,
        owner = excluded.owner,
        fingerprint = excluded.fingerprint,
        result = excluded.result,
        in_ledger = excluded.in_ledger,
        expires_at = excluded.expires_at
    ),
    freed AS (
      DELETE FROM "dedupe".dedupe_store
      WHERE digest = ANY (ARRAY(
        SELECT digest FROM request
        WHERE CASE action
          WHEN 'release' THEN is_held
          WHEN 'forget' THEN live_state = 'kept' AND (owner IS NULL OR owner = live_owner)
        END
      ))
    )
    SELECT json_object_agg(digest, live_record) INTO found_in_round FROM request WHERE NOT is_free;

    found_in_rounds := array_append(found_in_rounds, found_in_round);
  END LOOP;

  -- Last, and past locked rows, so that it never waits while it holds a row that another batch needs.
  IF sweep_limit > 0 THEN
    DELETE FROM "dedupe".dedupe_store
    WHERE digest = ANY (ARRAY(
      SELECT digest FROM "dedupe".dedupe_store
      WHERE expires_at <= moment
      ORDER BY expires_at
      LIMIT sweep_limit
      FOR UPDATE SKIP LOCKED
    ));
    GET DIAGNOSTICS swept = ROW_COUNT;
  END IF;

  reply := json_build_object('found', found_in_rounds, 'swept', swept);
END
$$`;

const CALL = `CALL "dedupe".dedupe_store_v1($1, $2, $3)`;

const GRANT = `GRANT USAGE ON SCHEMA "dedupe" TO the_role; GRANT SELECT, INSERT, UPDATE, DELETE ON "dedupe".dedupe_store TO the_role;`;

export interface Statements {
  readonly createSchema: string;
  readonly createObjects: readonly string[];
  readonly call: string;
  readonly grant: string;
}

export function statementsFor(schema: string): Statements {
  const inSchema = (statement: string): string => statement.replaceAll('"dedupe"', `"${schema}"`);
  return {
    createSchema: inSchema(CREATE_SCHEMA),
    createObjects: [CREATE_TABLE, CREATE_INDEX, CREATE_PROCEDURE].map(inSchema),
    call: inSchema(CALL),
    grant: inSchema(GRANT),
  };
}

/** The statements that create what `postgresStore` needs, for a role that may not. Each is safe to run twice. */
export function postgresStoreSql(options: { schema?: string | undefined } = {}): string[] {
  if (typeof options !== "object" || options === null) {
    throw new TypeError('postgresStoreSql: the options must be an object, such as { schema: "dedupe" }.');
  }
  checkOptions("postgresStoreSql", options, { schema: A_SCHEMA });
  const { createSchema, createObjects } = statementsFor(options.schema ?? DEFAULT_SCHEMA);
  return [createSchema, ...createObjects];
}
