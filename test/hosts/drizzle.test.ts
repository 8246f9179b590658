// The ledger beside a user's own tables, with migrations that drizzle-kit makes from the user's schema file.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { makeExecutableSchema } from "@graphql-tools/schema";
import Database from "better-sqlite3";
import { drizzle as drizzleSqlite } from "drizzle-orm/better-sqlite3";
import { migrate as migrateSqlite } from "drizzle-orm/better-sqlite3/migrator";
import { drizzle as drizzlePostgres } from "drizzle-orm/node-postgres";
import { migrate as migratePostgres } from "drizzle-orm/node-postgres/migrator";
import { graphql } from "graphql";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { postgresLedger, sqliteLedger } from "../../src/dedupe/drizzle.js";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { ROOT } from "../cli/run.js";
import { newSqlitePath } from "../support/database.js";
import { startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { projectWith } from "./project.js";

const SDL = `
  type Query { ok: Boolean }
  type Ticket { id: Int!  show: String! }
  type Mutation { buy(show: String!): Ticket @dedupe(keys: ["show"], onDuplicate: REPLAY) }`;

async function generate(dialect: string, schema: string) {
  const project = projectWith({ "schema.ts": schema });
  const kit = join(ROOT, "node_modules/drizzle-kit/bin.cjs");
  const args = [kit, "generate", "--dialect", dialect, "--schema", "schema.ts", "--out", "migrations"];
  execFileSync(process.execPath, args, { cwd: project });
  const { tickets } = await import(join(project, "schema.ts"));
  return { tickets, migrationsFolder: join(project, "migrations") };
}

/** Each call has a lock store of its own, so only the ledger stands between them. */
async function expectOneTicket(ledger, insert) {
  const buy = (_, { show }, _context, info) => ledger.once(info, (tx) => insert(tx, show));
  const answers = await Promise.all(
    Array.from({ length: 5 }, async () => {
      const dedupe = createDedupe({ authorize: false, store: memoryStore(), ledger, caller: () => "ada" });
      const schema = makeExecutableSchema({
        typeDefs: [dedupe.typeDefs, SDL],
        resolvers: { Mutation: { buy } },
      });
      const answer = await graphql({
        schema: dedupe.apply(schema),
        source: 'mutation { buy(show: "Tosca") { id show } }',
      });
      await dedupe.close();
      return answer;
    }),
  );
  expect(answers).toEqual(Array(5).fill({ data: { buy: { id: 1, show: "Tosca" } } }));
}

test("on SQLite, calls that no lock store separates make one row", async () => {
  const { tickets, migrationsFolder } = await generate(
    "sqlite",
    `import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
    export { sqliteDedupeClaims } from "graphql-dedupe/drizzle";
    export const tickets = sqliteTable("tickets", { id: integer().primaryKey(), show: text().notNull() });`,
  );
  const db = drizzleSqlite(new Database(newSqlitePath()), { schema: { tickets }, casing: "snake_case" });
  onTestFinished(() => void db.$client.close());
  migrateSqlite(db, { migrationsFolder });

  await expectOneTicket(sqliteLedger(db), (tx, show) =>
    tx.insert(tickets).values({ show }).returning().get(),
  );
  expect(await db.$count(tickets)).toBe(1);
});

test.skipIf(missing("postgres"))(
  "on PostgreSQL, calls that no lock store separates make one row",
  async () => {
    const { tickets, migrationsFolder } = await generate(
      "postgresql",
      `import { pgTable, serial, text } from "drizzle-orm/pg-core";
    export { postgresDedupeClaims } from "graphql-dedupe/drizzle";
    export const tickets = pgTable("tickets", { id: serial().primaryKey(), show: text().notNull() });`,
    );
    const pool = new pg.Pool({ connectionString: await (await startPostgres()).createDatabase() });
    onTestFinished(() => pool.end());
    const db = drizzlePostgres(pool, { schema: { tickets }, casing: "snake_case" });
    await migratePostgres(db, { migrationsFolder });

    const insert = async (tx, show) => (await tx.insert(tickets).values({ show }).returning())[0];
    await expectOneTicket(postgresLedger(db), insert);
    expect(await db.$count(tickets)).toBe(1);
  },
);
