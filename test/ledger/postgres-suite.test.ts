import { DRIZZLE_PG, PG } from "./stack.js";
import { LEDGER_SUITE, STEP_RULES } from "./suite/index.js";
import { describeStack } from "./suite/rig.js";

describeStack(DRIZZLE_PG, ...LEDGER_SUITE);
describeStack(PG, ...LEDGER_SUITE, ...STEP_RULES);
