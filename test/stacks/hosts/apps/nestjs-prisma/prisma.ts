import type { TransactionalAdapterPrisma } from "@nestjs-cls/transactional-adapter-prisma";
import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./generated/client.js";

export type Adapter = TransactionalAdapterPrisma<PrismaClient>;

export const prisma = new PrismaClient({
  adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL, max: 10 }),
  // Prisma's own limits would make the tests depend on the machine's speed.
  transactionOptions: { maxWait: 20_000, timeout: 20_000 },
});
