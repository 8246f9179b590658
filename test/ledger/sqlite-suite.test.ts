import { DRIZZLE_SQLITE } from "./stack.js";
import { LEDGER_SUITE, STEP_RULES } from "./suite/index.js";
import { describeStack } from "./suite/rig.js";

describeStack(DRIZZLE_SQLITE, ...LEDGER_SUITE, ...STEP_RULES);
