// Follows the NestJS section of docs/guides/set-up.md from top to bottom.
import "reflect-metadata";
import { join } from "node:path";
import { NestFactory } from "@nestjs/core";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { graphql } from "../../support/client.js";
import { newDatabase } from "../../support/database.js";
import { LOOPBACK } from "../../support/ports.js";
import { query } from "../../support/postgres.js";
import { missing } from "../../support/programs.js";
import { startRedis } from "../../support/redis.js";
import { blocksOf, buildProject, filesOfPage, prismaClientFiles } from "./built-project.js";

const SECTION = "docs/guides/set-up.md#nestjs";

/** Compiles only while the module and the service are typed. */
const TYPES = `
import { memoryStore } from "@graphql-dedupe/core";
import { DedupeModule, DedupeService } from "@graphql-dedupe/core/nestjs";
import { Injectable, type INestApplication } from "@nestjs/common";
@Injectable()
export class Support {
  constructor(readonly dedupe: DedupeService) {}
}
export const keysOf = (app: INestApplication) => app.get(DedupeService).inspect("Mutation.createOrder", {});
// @ts-expect-error
export const mistaken = () => DedupeModule.forRoot({ store: memoryStore(), rules: { "Mutation.*": { ttl: 0 } } });`;

const MODELS = `${blocksOf("docs/guides/ledger.md#prisma", "prisma")[0]}
model Order {
  id  Int    @id @default(autoincrement())
  sku String
}`;

test.skipIf(missing("redis", "postgres"))(
  "a repeat gets the same id and writes nothing, also after Redis has lost its keys",
  async () => {
    const [redis, databaseUrl, client] = await Promise.all([
      startRedis(),
      newDatabase("postgres"),
      prismaClientFiles(MODELS),
    ]);
    onTestFinished(() => redis.stop());
    // In place of `prisma migrate`, which downloads an engine.
    await query(
      databaseUrl,
      ['CREATE TABLE "Order" (id serial PRIMARY KEY, sku text)', ...ledgerSql("postgres")].join(";"),
    );
    vi.stubEnv("REDIS_URL", redis.url);
    vi.stubEnv("DATABASE_URL", databaseUrl);
    onTestFinished(() => void vi.unstubAllEnvs());
    const project = await buildProject({ ...filesOfPage(SECTION), ...client, "types.ts": TYPES });

    const { AppModule } = await import(join(project, "built/app.module.js"));
    const app = await NestFactory.create(AppModule, new FastifyAdapter(), {
      logger: false,
      abortOnError: false,
    });
    onTestFinished(() => app.close());
    app.useGlobalGuards({
      canActivate: (execution) => Object.assign(execution.getArgs()[2].req, { user: { id: "ada" } }),
    });
    await app.listen(0, LOOPBACK);
    const send = async (source: string) => (await graphql(`${await app.getUrl()}/graphql`, source)).data;
    const order = () => send('mutation { createOrder(sku: "tea") }');

    const answers = await Promise.all([order(), order()]);
    await redis.flush();
    expect([...answers, await order()]).toEqual(Array(3).fill({ createOrder: 1 }));
    expect(await send("{ orderCount }")).toEqual({ orderCount: 1 });
  },
  120_000,
);
