import { DRIZZLE_SQLITE, PG } from "../../ledger/stack.js";
import { databaseSeams } from "../../ledger/suite/database.js";
import { describeStack } from "../../ledger/suite/rig.js";
import { PRISMA_POSTGRES, PRISMA_SQLITE } from "./stacks.js";

// For each of the two dialects: our own driver, and an ORM.
for (const stack of [PG, PRISMA_POSTGRES, DRIZZLE_SQLITE, PRISMA_SQLITE]) describeStack(stack, databaseSeams);
