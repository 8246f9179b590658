export {
  mysqlLedger,
  type PostgresLedger,
  postgresLedger,
  type SqliteLedger,
  sqliteLedger,
} from "./ledger/orms/drizzle.js";
export {
  mysqlDedupeClaims,
  mysqlDedupeSteps,
  postgresDedupeClaims,
  postgresDedupeSteps,
  sqliteDedupeClaims,
  sqliteDedupeSteps,
} from "./ledger/orms/drizzle-tables.js";
export type { AsyncLedger, OnceOptions } from "./types.js";
