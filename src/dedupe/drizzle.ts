export { type PostgresLedger, postgresLedger } from "./ledger/orms/drizzle-postgres.js";
export { type SqliteLedger, sqliteLedger } from "./ledger/orms/drizzle-sqlite.js";
export { postgresDedupeClaims, sqliteDedupeClaims } from "./ledger/orms/drizzle-tables.js";
