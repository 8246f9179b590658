import { ledgerPool } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";
import { connect as connectKysely } from "./kysely.js";

export const connect = (target: Target): Client => connectKysely(target, ledgerPool);
