// A wrong client or a wrong dialect is one error that says what to pass.
import { drizzle } from "drizzle-orm/mysql2";
import { createConnection } from "mysql2/promise";
import pg from "pg";
import { DataSource } from "typeorm";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mysqlLedger, postgresLedger, sqliteLedger } from "../../../src/dedupe/drizzle.js";
import {
  knexLedger,
  kyselyLedger,
  ledgerSql,
  pgLedger,
  prismaLedger,
  sqlLedger,
  typeormLedger,
} from "../../../src/dedupe/sql.js";
import { openRig, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { missing } from "../../support/programs.js";
import { ALL_STACKS, KNEX_MYSQL } from "./stacks.js";

/** Each maker of a ledger, and the stacks whose client it takes. */
const MAKERS = {
  prismaLedger: [(db) => prismaLedger(db, { dialect: "postgres" }), /^Prisma/],
  kyselyLedger: [(db) => kyselyLedger(db, { dialect: "postgres" }), /^Kysely/],
  typeormLedger: [typeormLedger, /^TypeORM/],
  knexLedger: [knexLedger, /^Knex/],
  pgLedger: [pgLedger, /^pg$/],
  postgresLedger: [postgresLedger, /^Drizzle.* on (pg|postgres)/],
  mysqlLedger: [mysqlLedger, /^Drizzle.* on MySQL/],
  sqliteLedger: [sqliteLedger, /^Drizzle.* on SQLite/],
} as const;

describe.skipIf(missing("postgres", "mysql"))("with real clients,", () => {
  const rigs: Rig[] = [];
  const rigOf = (name: string) => rigs.find(({ stack }) => stack.name === name) as Rig;
  beforeAll(async () => {
    for (const stack of ALL_STACKS) rigs.push(await openRig(stack, { connections: 1 }));
  });
  afterAll(() => Promise.all(rigs.map((rig) => rig.close())));

  test.for(Object.entries(MAKERS))("%s refuses at once every client but its own", ([name, [make, takes]]) => {
    const others = rigs
      .filter(({ stack }) => !takes.test(stack.name))
      .map(({ stack, db }) => [stack.name, db]);
    const mistakes = { nothing: undefined, object: {}, url: "postgres://db", client: new pg.Client() };

    for (const [what, client] of [...others, ...Object.entries(mistakes)]) {
      expect.soft(() => make(client), what).toThrow(new RegExp(`^${name}: pass `));
    }
  });

  test.for([
    ["Prisma on PostgreSQL", prismaLedger, "mysql"],
    ["Prisma on PostgreSQL", prismaLedger, "sqlite"],
    ["Prisma on MySQL", prismaLedger, "postgres"],
    ["Prisma on MySQL", prismaLedger, "sqlite"],
    ["Prisma on SQLite", prismaLedger, "postgres"],
    ["Prisma on SQLite", prismaLedger, "mysql"],
    ["Kysely on PostgreSQL", kyselyLedger, "mysql"],
    ["Kysely on PostgreSQL", kyselyLedger, "sqlite"],
  ] as const)(
    "%s under a wrong dialect says so, and runs no callback (%#)",
    async ([name, make, dialect]) => {
      const rig = rigOf(name);
      const ledger = make(rig.db, { dialect });
      const resolve = (_args, info) => ledger.once(info, (tx) => rig.insert(tx, "tea"));

      for (const field of ['replay(item: "tea")', 'mutex(item: "tea")']) {
        expect(await rig.server({ ledger, resolve }).call(field)).toMatch(
          new RegExp(`dialect.*"${dialect}"`),
        );
      }
      expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
    },
  );

  test.for([
    ["pg's result object", (tx, text, values) => tx.query(text, values)],
    ["rows as arrays", async (tx, text, values) => (await tx.query({ text, values, rowMode: "array" })).rows],
  ] as const)("sqlLedger refuses a query that gives %s, and runs no callback", async ([, query]) => {
    const rig = rigOf("Drizzle 0.45 on pg");
    const ledger = sqlLedger({
      dialect: "postgres",
      transaction: (body) => rig.db.transaction(body),
      query: (tx, text, values) => query(tx.session.client, text, values),
    });
    const resolve = (_args, info) => ledger.once(info, (tx) => rig.insert(tx, "tea"));

    expect(await rig.server({ ledger, resolve }).call('replay(item: "tea")')).toMatch("an array of rows");
    expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
  });

  test("Knex's tx cannot commit or roll back, which would end the transaction before its keys are written", async (t) => {
    const rig = await ownRig(t, KNEX_MYSQL, { connections: 1 });
    for (const ending of ["commit", "rollback"]) {
      const finish = (tx) => tx[ending]();
      expect(await rig.call('replay(item: "tea")', { finish })).toMatch(`cannot use tx.${ending}()`);
    }
    await rig.insert(rig.db, "outside");

    expect(await rig.sales()).toEqual(["outside"]);
  });

  test("mysqlLedger refuses a single connection, which calls would have to share", async (t) => {
    const client = await createConnection(rigOf("Drizzle on MySQL").url);
    t.onTestFinished(() => client.end());

    expect(() => mysqlLedger(drizzle({ client }))).toThrow(/pool/i);
  });

  test.for([
    "Prisma on PostgreSQL",
    "Kysely on PostgreSQL",
    "Knex on PostgreSQL",
    "TypeORM on PostgreSQL",
    "Drizzle on postgres.js",
    "Drizzle on MySQL",
    "Drizzle 0.45 on pg",
  ])("%s refuses a transaction in place of the client, since once joins none", async (name) => {
    const [maker, [make]] = Object.entries(MAKERS).find(([, [, takes]]) => takes.test(name));
    const answer = await rigOf(name).once('mutex(item: "tea")', (tx) => void make(tx));

    expect(answer).toMatch(new RegExp(`^${maker}: pass `));
  });
});

test.for(["postgresql", "Postgres", "mariadb", undefined])(
  "the dialect %s is refused with the three that exist",
  (dialect) => {
    const three = /"postgres".*"mysql".*"sqlite"/;

    expect(() => ledgerSql(dialect)).toThrow(three);
    expect(() => sqlLedger({ dialect, transaction() {}, query() {} })).toThrow(three);
  },
);

test("sqlLedger names the function that it lacks", () => {
  expect(() => sqlLedger({ dialect: "mysql", query() {} })).toThrow(/transaction/);
  expect(() => sqlLedger({ dialect: "mysql", transaction() {} })).toThrow(/query/);
});

test("typeormLedger refuses SQLite, and names the types that it takes", () => {
  expect(() => typeormLedger(new DataSource({ type: "better-sqlite3", database: ":memory:" }))).toThrow(
    /"postgres", "mysql"/,
  );
});
