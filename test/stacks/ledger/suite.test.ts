import { LEDGER_SUITE, SHORT_SUITE, STEP_RULES } from "../../ledger/suite/index.js";
import { describeStack } from "../../ledger/suite/rig.js";
import { FURTHER_STACKS, ORM_STACKS, TYPEORM_MYSQL } from "./stacks.js";

for (const stack of ORM_STACKS)
  describeStack(stack, ...LEDGER_SUITE, ...(stack === TYPEORM_MYSQL ? STEP_RULES : []));
for (const stack of FURTHER_STACKS) describeStack(stack, ...SHORT_SUITE);
