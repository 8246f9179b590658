import { DRIZZLE_SQLITE, PG } from "../../ledger/stack.js";
import { databaseSeams } from "../../ledger/suite/database.js";
import { describeStack } from "../../ledger/suite/rig.js";
import { KNEX_MYSQL, PRISMA_MYSQL, PRISMA_POSTGRES, PRISMA_SQLITE } from "./stacks.js";

// For each dialect: a connection that the ledger holds, and one that only the ORM does.
for (const stack of [PG, PRISMA_POSTGRES, KNEX_MYSQL, PRISMA_MYSQL, DRIZZLE_SQLITE, PRISMA_SQLITE])
  describeStack(stack, databaseSeams);
