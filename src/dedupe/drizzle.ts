export { mysqlLedger } from "./ledger/orms/drizzle-mysql.js";
export { type PostgresLedger, postgresLedger } from "./ledger/orms/drizzle-postgres.js";
export { type SqliteLedger, sqliteLedger } from "./ledger/orms/drizzle-sqlite.js";
export {
  mysqlDedupeClaims,
  mysqlDedupeSteps,
  postgresDedupeClaims,
  postgresDedupeSteps,
  sqliteDedupeClaims,
  sqliteDedupeSteps,
} from "./ledger/orms/drizzle-tables.js";
