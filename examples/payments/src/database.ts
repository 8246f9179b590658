import { prismaLedger } from "@graphql-dedupe/core/sql";
import { Injectable, Logger, type OnApplicationShutdown } from "@nestjs/common";
import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { Config } from "./config.js";
import { PrismaClient } from "./generated/client.js";

@Injectable()
export class Database implements OnApplicationShutdown {
  readonly pool;
  readonly prisma;
  readonly ledger;

  constructor(config: Config) {
    this.pool = new pg.Pool({ connectionString: config.databaseUrl });
    this.pool.on("error", (error) => Logger.warn(`An idle connection failed: ${error.message}`));
    this.prisma = new PrismaClient({ adapter: new PrismaPg(this.pool) });
    this.ledger = prismaLedger(this.prisma, { dialect: "postgres" });
  }

  /** This hook comes after the one in which DedupeModule waits for the running calls. */
  async onApplicationShutdown(): Promise<void> {
    await this.prisma.$disconnect();
    await this.pool.end();
  }
}
