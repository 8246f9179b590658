// A stored format: see docs/contributing/formats.md. orms/drizzle-tables.ts declares the same tables.

export const DIALECTS = ["postgres", "mysql", "sqlite"] as const;

export type Dialect = (typeof DIALECTS)[number];

export function assertDialect(dialect: unknown, user: string): asserts dialect is Dialect {
  if (DIALECTS.includes(dialect as Dialect)) return;
  throw new TypeError(
    `${user}: dialect must be "postgres", "mysql" or "sqlite", but is ${JSON.stringify(dialect)}.`,
  );
}

function standard(milliseconds: string): string[] {
  return [
    `CREATE TABLE IF NOT EXISTS dedupe_claims (
  digest text PRIMARY KEY NOT NULL,
  fingerprint text NOT NULL,
  result text,
  expires_at ${milliseconds},
  sweep_at ${milliseconds}
)`,
    "CREATE INDEX IF NOT EXISTS dedupe_claims_sweep_at ON dedupe_claims (sweep_at)",
    `CREATE TABLE IF NOT EXISTS dedupe_steps (
  id text PRIMARY KEY NOT NULL,
  state text NOT NULL,
  started_at ${milliseconds} NOT NULL
)`,
    "CREATE INDEX IF NOT EXISTS dedupe_steps_started_at ON dedupe_steps (started_at)",
  ];
}

/** MySQL's default collation ignores letter case, which digests depend on. */
export const MYSQL_KEY = "varchar(64) CHARACTER SET ascii COLLATE ascii_bin";

function mysql(): string[] {
  return [
    `CREATE TABLE IF NOT EXISTS dedupe_claims (
  digest ${MYSQL_KEY} PRIMARY KEY NOT NULL,
  fingerprint ${MYSQL_KEY} NOT NULL,
  result longtext,
  expires_at bigint,
  sweep_at bigint,
  INDEX dedupe_claims_sweep_at (sweep_at)
) ENGINE = InnoDB`,
    `CREATE TABLE IF NOT EXISTS dedupe_steps (
  id ${MYSQL_KEY} PRIMARY KEY NOT NULL,
  state longtext NOT NULL,
  started_at bigint NOT NULL,
  INDEX dedupe_steps_started_at (started_at)
) ENGINE = InnoDB`,
  ];
}

/** The statements that create the ledger's tables. Each is safe to run twice. */
export function ledgerSql(dialect: Dialect): string[] {
  assertDialect(dialect, "ledgerSql");
  return dialect === "mysql" ? mysql() : standard(dialect === "postgres" ? "bigint" : "integer");
}
