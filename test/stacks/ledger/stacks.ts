import { type Dialect, DRIZZLE_PG, DRIZZLE_SQLITE, PG, type Stack } from "../../ledger/stack.js";

function stack(name: string, dialect: Dialect, client: string, endsIdleTransactions: boolean): Stack {
  return {
    name,
    dialect,
    module: new URL(`clients/${client}.ts`, import.meta.url).href,
    endsIdleTransactions,
  };
}

export const PRISMA_POSTGRES = stack("Prisma on PostgreSQL", "postgres", "prisma", true);
export const PRISMA_MYSQL = stack("Prisma on MySQL", "mysql", "prisma", false);
export const PRISMA_SQLITE = stack("Prisma on SQLite", "sqlite", "prisma", false);
export const KNEX_MYSQL = stack("Knex on MySQL", "mysql", "knex", true);
export const TYPEORM_MYSQL = stack("TypeORM on MySQL", "mysql", "typeorm", true);
export const KYSELY_MYSQL = stack("Kysely on MySQL", "mysql", "kysely", true);
export const DRIZZLE_MYSQL = stack("Drizzle on MySQL", "mysql", "drizzle-mysql", true);
export const SEQUELIZE_MYSQL = stack("Sequelize on MySQL", "mysql", "sequelize", false);
export const MIKRO_ORM_MYSQL: Stack = {
  ...stack("MikroORM on MySQL", "mysql", "mikro-orm", false),
  writesAfterDeadlock: true,
};

const OLDEST_TYPEORM = stack("TypeORM 0.3.11 on PostgreSQL", "postgres", "typeorm-0.3.11", true);

/** On these, the ledger's statements travel with the ORM's BEGIN and COMMIT. */
const LENT = [
  stack("TypeORM on PostgreSQL", "postgres", "typeorm", true),
  stack("Knex on PostgreSQL", "postgres", "knex", true),
  stack("Kysely on ledgerPool", "postgres", "kysely-ledger-pool", false),
  stack("Prisma on ledgerPool", "postgres", "prisma-ledger-pool", true),
];
export const LENT_STACKS: Stack[] = [...LENT, OLDEST_TYPEORM];

/** The stacks that need a package from test/stacks. */
export const ORM_STACKS: Stack[] = [
  PRISMA_POSTGRES,
  ...LENT,
  stack("Kysely on PostgreSQL", "postgres", "kysely", false),
  stack("Drizzle 1.0 on pg", "postgres", "drizzle-1-pg", true),
  stack("Drizzle on postgres.js", "postgres", "drizzle-postgres-js", false),
  stack("Sequelize on PostgreSQL", "postgres", "sequelize", false),
  PRISMA_MYSQL,
  TYPEORM_MYSQL,
  DRIZZLE_MYSQL,
  SEQUELIZE_MYSQL,
  PRISMA_SQLITE,
];

/** Each pairs an adapter and a dialect that the stacks above have tested apart, so these get a shorter suite. */
export const FURTHER_STACKS: Stack[] = [
  OLDEST_TYPEORM,
  KYSELY_MYSQL,
  MIKRO_ORM_MYSQL,
  stack("Kysely on SQLite", "sqlite", "kysely", false),
  KNEX_MYSQL,
  stack("Knex on SQLite", "sqlite", "knex", false),
  stack("Drizzle 1.0 on postgres.js", "postgres", "drizzle-1", false),
  stack("Drizzle 1.0 on MySQL", "mysql", "drizzle-1", true),
  { ...stack("Drizzle 1.0 on SQLite", "sqlite", "drizzle-1", false), synchronous: true },
];

export const ALL_STACKS: Stack[] = [DRIZZLE_SQLITE, DRIZZLE_PG, PG, ...ORM_STACKS];

export const stacksOn = (dialect: Dialect): Stack[] =>
  ALL_STACKS.filter((stack) => stack.dialect === dialect);

export const stackNamed = (name: string): Stack =>
  [...ALL_STACKS, ...FURTHER_STACKS].find((stack) => stack.name === name) as Stack;
