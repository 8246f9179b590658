// The recipes of docs/guides/existing-apps.md for generated mutations, and for a database for each tenant.
import { join } from "node:path";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, serial, text } from "drizzle-orm/pg-core";
import { graphql } from "graphql";
import { createYoga } from "graphql-yoga";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { claimOf, createDedupe, memoryStore } from "../../../dist/dedupe/index.js";
import { kyselyLedger, ledgerSql } from "../../../dist/dedupe/sql.js";
import { projectWith } from "../../hosts/project.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { startRedis } from "../../support/redis.js";
import { until } from "../../support/until.js";
import { filesOfPage } from "./built-project.js";

/** Runs a file of the page, whose "./app.js" exports `app`'s members. */
function runRecipe(name: string, app: object) {
  Object.assign(globalThis, { recipeApp: app });
  const project = projectWith({
    [name]: filesOfPage("docs/guides/existing-apps.md")[name],
    "app.js": `export const { ${Object.keys(app)} } = globalThis.recipeApp;`,
  });
  return import(join(project, name));
}

async function newPool() {
  const pool = new pg.Pool({ connectionString: await newDatabase("postgres") });
  onTestFinished(() => pool.end());
  const orders = "CREATE TABLE orders (id serial PRIMARY KEY, sku text, status text DEFAULT 'new')";
  await pool.query([orders, ...ledgerSql("postgres")].join(";"));
  return Object.assign(pool, {
    count: async (table: string) => (await pool.query(`SELECT FROM ${table}`)).rowCount,
  });
}

const caller = () => "ada";

describe.skipIf(missing("postgres"))("drizzle-graphql on Yoga", () => {
  const orders = pgTable("orders", { id: serial().primaryKey(), sku: text(), status: text() });

  /** Each server has a store of its own, so between two of them only the ledger holds. */
  async function serve(pool: pg.Pool) {
    const db = drizzle(pool, { schema: { orders } });
    const { dedupe, schema } = await runRecipe("generated.js", { caller, db, orders, store: memoryStore() });
    onTestFinished(() => dedupe.close());
    const yoga = createYoga({ schema, logging: false });
    return async (selection: string) => {
      const body = JSON.stringify({
        query: `mutation { it: insertIntoOrdersSingle(values: { sku: "tea" }) { ${selection} } }`,
      });
      const headers = { "content-type": "application/json" };
      return (await (await yoga.fetch("/graphql", { method: "POST", headers, body })).json()).data.it;
    };
  }

  test("equal calls write one row, and a replay with a wider selection is right, from either layer", async () => {
    const pool = await newPool();
    const [one, other] = [await serve(pool), await serve(pool)];
    expect(await Promise.all([one("id"), one("id"), one("id")])).toEqual(Array(3).fill({ id: 1 }));
    const row = { id: 1, sku: "tea", status: "new" };
    expect([await one("id sku status"), await other("id sku status")]).toEqual([row, row]);
    expect(await pool.count("orders")).toBe(1);
  });

  test("the generated write is in the ledger's transaction", async () => {
    const pool = await newPool();
    await (await serve(pool))("id");
    const { rows } = await pool.query("SELECT o.xmin = c.xmin AS together FROM orders o, dedupe_claims c");
    expect(rows).toEqual([{ together: true }]);
  });
});

describe.skipIf(missing("redis", "postgres"))("a database for each tenant", () => {
  const insert = (sku: string) => async (tx) =>
    (await tx.insertInto("orders").values({ sku }).returning("id").executeTakeFirst()).id;
  const schema = makeExecutableSchema({
    typeDefs: [
      createDedupe({ store: memoryStore() }).typeDefs,
      `type Query { ok: Int } type Mutation {
        book(sku: String): Int @dedupe(keys: ["sku"], permanent: true)
        pay(sku: String): Int @dedupe(keys: ["sku"], onDuplicate: REPLAY)
      }`,
    ],
    resolvers: {
      Mutation: {
        book: (_, { sku }, { ledger }, info) => ledger.once(info, insert(sku)),
        pay: (_, _args, _context, info) =>
          claimOf(info).step("charge", () => Promise.reject(new Error("No answer"))),
      },
    },
  });
  const kyselyOn = (pool: pg.Pool) => new Kysely({ dialect: new PostgresDialect({ pool }) });

  async function call({ schema, ledger }, field: string) {
    const { data, errors } = await graphql({
      schema,
      source: `mutation { it: ${field}(sku: "tea") }`,
      contextValue: { ledger },
    });
    return errors ? (errors[0].extensions.code ?? errors[0].message) : data?.it;
  }

  test("once, steps, forget and the sweep reach the tenant's own database", async () => {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const pools = { north: await newPool(), south: await newPool() };
    const counts = (table: string) => Promise.all([pools.north.count(table), pools.south.count(table)]);
    for (const pool of Object.values(pools))
      await pool.query(
        "INSERT INTO dedupe_claims (digest, fingerprint, expires_at, sweep_at) VALUES ('old', '', 1, 1)",
      );
    const databases = Object.entries(pools).map(([id, pool]) => [id, kyselyOn(pool)]);
    const { tenants } = await runRecipe("tenants.js", { caller, databases, redis: server.connect(), schema });
    const [north, south] = tenants.values();
    onTestFinished(async () => void (await Promise.all([north.dedupe.close(), south.dedupe.close()])));
    await until(async () => `${await counts("dedupe_claims")}` === "0,0");

    expect([await call(north, "book"), await call(south, "book"), await call(north, "book")]).toEqual([
      1,
      1,
      "DUPLICATE",
    ]);
    expect(await south.dedupe.forget("Mutation.book", { sku: "tea" })).toMatchObject([
      { heldIn: ["store", "ledger"] },
    ]);
    expect(await counts("dedupe_claims")).toEqual([1, 0]);
    expect([await call(north, "book"), await call(south, "book")]).toEqual(["DUPLICATE", 2]);

    expect(await call(south, "pay")).toBe("No answer");
    expect(await counts("dedupe_steps")).toEqual([0, 1]);
    expect([await north.dedupe.unfinished(), await south.dedupe.unfinished()]).toMatchObject([
      [],
      [{ field: "Mutation.pay" }],
    ]);
  });

  test("once throws on a second ledger, even one on the same database", async () => {
    const pool = await newPool();
    const [ledger, twin] = [1, 2].map(() => kyselyLedger(kyselyOn(pool), { dialect: "postgres" }));
    const dedupe = createDedupe({
      store: memoryStore(),
      ledger: twin,
      caller,
      authorize: false,
      onEvent() {},
    });
    onTestFinished(() => dedupe.close());

    expect(await call({ schema: dedupe.apply(schema), ledger }, "book")).toMatch("make a dedupe for each");
    expect(await Promise.all(["orders", "dedupe_claims"].map(pool.count))).toEqual([0, 0]);
  });

  test("Kysely's withSchema moves the user's tables, and not ours", async () => {
    const pool = await newPool();
    await pool.query(`CREATE SCHEMA north; CREATE TABLE north.orders (LIKE orders INCLUDING ALL);
      CREATE TABLE north.dedupe_claims (LIKE dedupe_claims INCLUDING ALL)`);
    const ledger = kyselyLedger(kyselyOn(pool).withSchema("north"), { dialect: "postgres" });
    const dedupe = createDedupe({ store: memoryStore(), ledger, caller, authorize: false, onEvent() {} });
    onTestFinished(() => dedupe.close());
    await call({ schema: dedupe.apply(schema), ledger }, "book");
    expect(
      await Promise.all(["north.orders", "north.dedupe_claims", "dedupe_claims"].map(pool.count)),
    ).toEqual([1, 0, 1]);
  });
});
