export { ledgerSql } from "./ledger/dialects/tables.js";
export { knexLedger } from "./ledger/orms/knex.js";
export { kyselyLedger } from "./ledger/orms/kysely.js";
export { pgLedger } from "./ledger/orms/pg.js";
export { prismaLedger } from "./ledger/orms/prisma.js";
export { sqlLedger } from "./ledger/orms/sql.js";
export { typeormLedger } from "./ledger/orms/typeorm.js";
