// What the ledger's page promises: each set-up, with its own migration, makes one order of two equal calls.
import { createRequire } from "node:module";
import { generateDrizzleJson, generateMigration } from "drizzle-kit/api";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, serial, text } from "drizzle-orm/pg-core";
import pg from "pg";
import { expect, onTestFinished } from "vitest";
import { memoryStore } from "../../dist/dedupe/index.js";
import { kyselyLedger, ledgerSql, prismaLedger } from "../../dist/dedupe/sql.js";
import { generatedClient } from "../stacks/ledger/prisma-generate.js";
import { newDatabase, readRows } from "../support/database.js";
import { type Cases, database, newDedupe, serve } from "./example.js";
import { codeOf, SECTIONS } from "./markdown.js";

const SDL = `
  input OrderInput { sku: String, quantity: Int }
  type Order { id: ID, sku: String }
  type Mutation { createOrder(input: OrderInput!): Order @dedupe(onDuplicate: REPLAY) }`;
const ORDER = 'createOrder(input: { sku: "tea", quantity: 1 }) { id sku }';

const fromStacks = createRequire(new URL("../stacks/package.json", import.meta.url));

const blocksOf = (anchor: string, language: string): string[] =>
  SECTIONS.filter(({ id }) => id === `docs/guides/ledger.md#${anchor}`).flatMap((section) =>
    codeOf(section, language),
  );

async function postgresWith(statements: string[] = []): Promise<string> {
  const url = await newDatabase("postgres");
  await readRows(
    url,
    ["create table orders (id serial primary key, sku text, quantity int)", ...statements].join(";"),
  );
  return url;
}

/** The two calls have a store each, so only the ledger can make the second a replay. */
async function expectOneOrder({ createOrder, ledger }): Promise<void> {
  for (const dedupe of [newDedupe({ ledger }), newDedupe({ ledger })]) {
    expect(await serve(SDL, { createOrder }, dedupe)(ORDER)).toEqual({ id: "1", sku: "tea" });
  }
}

async function newPrisma(adapter?) {
  const order =
    'model Order {\n id Int @id @default(autoincrement())\n sku String\n quantity Int\n @@map("orders")\n }';
  const { PrismaClient } = await import(
    await generatedClient("postgres", `${blocksOf("prisma", "prisma")[0]}\n${order}`)
  );
  const { PrismaPg } = fromStacks("@prisma/adapter-pg");
  adapter ??= new PrismaPg({ connectionString: await postgresWith(ledgerSql("postgres")) });
  const prisma = new PrismaClient({ adapter });
  onTestFinished(() => prisma.$disconnect());
  return prisma;
}

export const ledger: Cases = {
  async "docs/guides/ledger.md#opening-the-transaction-yourself"({ run }) {
    const { ledger } = await run({ prisma: await newPrisma() });
    const levels = [];
    const createOrder = (_, { input }, _context, info) =>
      ledger.once(info, async (tx) => {
        levels.push(...(await tx.$queryRaw`select current_setting('transaction_isolation') as level`));
        return tx.order.create({ data: input });
      });

    await expectOneOrder({ createOrder, ledger });
    expect(levels).toEqual([{ level: "serializable" }]);
  },

  async "docs/guides/ledger.md#prisma"({ run }) {
    const prisma = await newPrisma();
    const example = await run({ prisma, store: memoryStore() });
    await example.dedupe.close();

    await expectOneOrder(example);
    expect(await prisma.dedupeClaim.findMany()).toMatchObject([{ result: expect.stringContaining("tea") }]);
    expect(await prisma.dedupeStep.findMany()).toEqual([]);
  },

  async "docs/guides/ledger.md#drizzle"({ run }) {
    const orders = pgTable("orders", { id: serial().primaryKey(), sku: text(), quantity: integer() });
    const db = drizzle(await postgresWith());
    onTestFinished(() => db.$client.end());
    const example = await run({ db, orders });
    const { postgresDedupeClaims, postgresDedupeSteps } = example;
    const tables = generateDrizzleJson({ postgresDedupeClaims, postgresDedupeSteps });
    for (const statement of await generateMigration(generateDrizzleJson({}), tables))
      await db.execute(statement);

    await expectOneOrder(example);
    expect(await newDedupe({ ledger: example.ledger }).unfinished({ olderThanMs: 0 })).toEqual([]);
  },

  async "docs/guides/ledger.md#drizzle-on-sqlite"({ run }) {
    await expectOneOrder(await run(await database()));
  },

  async "docs/guides/ledger.md#typeorm"({ run }) {
    const { DataSource, EntitySchema } = fromStacks("typeorm");
    const id = { type: "int", primary: true, generated: true };
    const columns = { id, sku: { type: "text" }, quantity: { type: "int" } };
    const Order = new EntitySchema({ name: "Order", tableName: "orders", columns });
    const dataSource = new DataSource({ type: "postgres", url: await postgresWith(), entities: [Order] });
    const example = await run({ dataSource, Order });
    await dataSource.setOptions({ migrations: [example.AddLedger1767225600000] }).initialize();
    onTestFinished(() => dataSource.destroy());
    await dataSource.runMigrations();
    await dataSource.undoLastMigration();
    await dataSource.runMigrations();

    await expectOneOrder(example);
  },

  async "docs/guides/ledger.md#kysely"({ run }) {
    const { Kysely, PostgresDialect } = fromStacks("kysely");
    const pool = new pg.Pool({ connectionString: await postgresWith() });
    const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
    onTestFinished(() => db.destroy());
    const example = await run({ db });
    await example.up(db);

    await expectOneOrder(example);
  },

  async "docs/guides/ledger.md#round-trips"({ run }) {
    const { Kysely, PostgresDialect } = fromStacks("kysely");
    const pool = new pg.Pool({ connectionString: await postgresWith(ledgerSql("postgres")) });
    onTestFinished(() => pool.end());
    const { adapter, dialect } = await run({ pool, PostgresDialect, ...fromStacks("@prisma/adapter-pg") });
    const onPrisma = prismaLedger(await newPrisma(adapter), { dialect: "postgres" });
    const onKysely = kyselyLedger(new Kysely({ dialect }), { dialect: "postgres" });

    await expectOneOrder({
      ledger: onPrisma,
      createOrder: (_, { input }, _context, info) =>
        onPrisma.once(info, (tx) => tx.order.create({ data: input })),
    });
    // Both calls replay the order that Prisma has made.
    await expectOneOrder({
      ledger: onKysely,
      createOrder: (_, _args, _context, info) => onKysely.once(info, () => ({ id: 2 })),
    });
  },

  async "docs/guides/ledger.md#knex"({ run }) {
    const knex = fromStacks("knex")({ client: "pg", connection: await postgresWith() });
    onTestFinished(() => knex.destroy());
    const example = await run({ knex });
    await example.up(knex);

    await expectOneOrder(example);
  },

  async "docs/guides/ledger.md#pg-and-plain-sql"({ run }) {
    const [file] = blocksOf("pg-and-plain-sql", "sql");
    expect(file).toBe(`${ledgerSql("postgres").join(";\n")};\n`);
    const pool = new pg.Pool({ connectionString: await postgresWith([file]) });
    onTestFinished(() => pool.end());

    await expectOneOrder(await run({ pool }));
  },

  async "docs/guides/ledger.md#another-orm"({ run }) {
    const { Sequelize, DataTypes } = fromStacks("sequelize");
    const sequelize = new Sequelize(await postgresWith(ledgerSql("postgres")), { logging: false });
    onTestFinished(() => sequelize.close());
    const Order = sequelize.define(
      "order",
      { sku: DataTypes.TEXT, quantity: DataTypes.INTEGER },
      { timestamps: false },
    );

    await expectOneOrder(await run({ sequelize, Order }));
  },
};
