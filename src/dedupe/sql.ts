export { ledgerSql } from "./ledger/dialects/tables.js";
export { sqlLedger } from "./ledger/drivers/orm.js";
export { pgLedger } from "./ledger/drivers/pg.js";
export { knexLedger } from "./ledger/orms/knex.js";
export { kyselyLedger } from "./ledger/orms/kysely.js";
export { prismaLedger } from "./ledger/orms/prisma.js";
export { typeormLedger } from "./ledger/orms/typeorm.js";
export type { AsyncLedger, OnceOptions } from "./types.js";
