import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { ledgerPool } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";
import { connect as connectPrisma } from "./prisma.js";

export function connect(target: Target): Promise<Client> {
  const pool = new pg.Pool({ connectionString: target.url, max: target.connections });
  return connectPrisma(target, new PrismaPg(ledgerPool(pool), { disposeExternalPool: true }));
}
