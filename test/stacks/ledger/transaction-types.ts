// Only compiled, by types.test.ts: `tx` has each library's own type, and `once` gives the callback's.

import { int, mysqlTable } from "drizzle-orm/mysql-core";
import type { MySql2Database } from "drizzle-orm/mysql2";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import { integer, pgTable } from "drizzle-orm/pg-core";
import type { PostgresJsDatabase } from "drizzle-orm/postgres-js";
import type { NodePgDatabase as NodePgDatabase1 } from "drizzle-orm-1/node-postgres";
import { integer as integer1, pgTable as pgTable1 } from "drizzle-orm-1/pg-core";
import type { GraphQLResolveInfo } from "graphql";
import type { Knex } from "knex";
import type { Kysely, Transaction as KyselyTransaction } from "kysely";
import type { Pool, PoolClient } from "pg";
import { QueryTypes, type Sequelize, type Transaction } from "sequelize";
import type { DataSource, EntityManager } from "typeorm";
import type { PrismaClient } from "#prisma";
import { mysqlLedger, postgresLedger } from "../../../src/dedupe/drizzle.js";
import { createDedupe, memoryStore } from "../../../src/dedupe/index.js";
import {
  knexLedger,
  kyselyLedger,
  pgLedger,
  prismaLedger,
  sqlLedger,
  typeormLedger,
} from "../../../src/dedupe/sql.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `is<Expected>()(value)` compiles only if the value has exactly that type, which `any` has not. */
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: Same<Actual, Expected> extends true ? [] : [never]
) => void;
declare const info: GraphQLResolveInfo;

export async function prisma(client: PrismaClient) {
  const ledger = prismaLedger(client, { dialect: "postgres" });
  createDedupe({ store: memoryStore(), ledger });
  const sale = await ledger.once(info, (tx) => tx.sale.create({ data: { item: "tea" } }));
  is<string>()(sale.item);
  // @ts-expect-error There is no such model.
  await ledger.once(info, (tx) => tx.refund.create());
  // @ts-expect-error A transaction cannot disconnect.
  await ledger.once(info, (tx) => tx.$disconnect());
  // @ts-expect-error There is no such dialect.
  prismaLedger(client, { dialect: "postgresql" });

  const extended = client.$extends({ model: { sale: { greet: (): number => 1 } } });
  is<number>()(await prismaLedger(extended, { dialect: "mysql" }).once(info, (tx) => tx.sale.greet()));
}

export async function kysely(db: Kysely<{ sales: { item: string } }>) {
  await kyselyLedger(db, { dialect: "postgres" }).once(info, (tx) =>
    is<KyselyTransaction<{ sales: { item: string } }>>()(tx),
  );
}

export async function typeorm(dataSource: DataSource) {
  await typeormLedger(dataSource).once(info, (tx) => is<EntityManager>()(tx));
}

export async function knex(db: Knex) {
  await knexLedger(db).once(info, (tx) => is<Knex.Transaction>()(tx));
}

export async function pg(pool: Pool) {
  await pgLedger(pool).once(info, (tx) => is<PoolClient["query"]>()(tx.query));
}

export async function sequelize(db: Sequelize) {
  const ledger = sqlLedger<Transaction>({
    dialect: "postgres",
    transaction: (body) => db.transaction(body),
    query: (transaction, text, bind) => db.query(text, { transaction, bind, type: QueryTypes.SELECT }),
  });
  const count = await ledger.once(
    info,
    async (tx) => {
      is<Transaction>()(tx);
      return 1;
    },
    {
      forget: (value) => [{ field: "Mutation.book", args: { seat: value.toFixed() } }],
    },
  );
  is<number>()(count);
}

export async function drizzle(
  a: NodePgDatabase,
  b: PostgresJsDatabase,
  c: NodePgDatabase1,
  d: MySql2Database,
) {
  const stock = pgTable("stock", { n: integer().notNull() });
  const stock1 = pgTable1("stock", { n: integer1().notNull() });
  const mysqlStock = mysqlTable("stock", { n: int().notNull() });
  is<{ n: number }[]>()(await postgresLedger(a).once(info, (tx) => tx.select().from(stock)));
  is<{ n: number }[]>()(await postgresLedger(b).once(info, (tx) => tx.select().from(stock)));
  is<{ n: number }[]>()(await postgresLedger(c).once(info, (tx) => tx.select().from(stock1)));
  is<{ n: number }[]>()(await mysqlLedger(d).once(info, (tx) => tx.select().from(mysqlStock)));
}

export async function ownTransactions(
  client: PrismaClient,
  dataSource: DataSource,
  db: Kysely<object>,
  sql: Knex,
) {
  await prismaLedger(client, {
    dialect: "postgres",
    transaction: (body, { fieldName }) =>
      client.$transaction(body, { isolationLevel: fieldName === "pay" ? "Serializable" : "ReadCommitted" }),
  }).once(info, (tx) => tx.sale.count());
  await typeormLedger(dataSource, {
    transaction: (body) => dataSource.transaction("SERIALIZABLE", body),
  }).once(info, (tx) => is<EntityManager>()(tx));
  kyselyLedger(db, {
    dialect: "postgres",
    transaction: (body) => db.transaction().setIsolationLevel("serializable").execute(body),
  });
  await knexLedger(sql, {
    transaction: (body) => sql.transaction(body, { isolationLevel: "serializable" }),
  }).once(info, (tx) => is<Knex.Transaction>()(tx));
}
