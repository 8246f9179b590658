export { type PostgresLedger, postgresLedger } from "./ledger/postgres.js";
export { type SqliteLedger, sqliteLedger } from "./ledger/sqlite.js";
export { postgresDedupeClaims, sqliteDedupeClaims } from "./ledger/tables.js";
