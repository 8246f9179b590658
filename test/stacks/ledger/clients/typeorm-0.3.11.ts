import type { Client, Target } from "../../../ledger/stack.js";
import { connect as connectTypeorm } from "./typeorm.js";

export const connect = (target: Target): Promise<Client> => connectTypeorm(target, "typeorm-0.3.11");
