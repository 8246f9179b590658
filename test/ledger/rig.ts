// A ledger on a real database, and servers that share nothing else: to each, Redis has lost the others' locks.
import Database from "better-sqlite3";
import { drizzle as drizzleSqlite } from "drizzle-orm/better-sqlite3";
import { migrate as migrateSqlite } from "drizzle-orm/better-sqlite3/migrator";
import { drizzle as drizzlePostgres } from "drizzle-orm/node-postgres";
import { migrate as migratePostgres } from "drizzle-orm/node-postgres/migrator";
import { pgTable, text as pgText } from "drizzle-orm/pg-core";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import pg from "pg";
import { afterAll, beforeAll, describe, onTestFinished } from "vitest";
import { packaged } from "../../src/app/packaged.js";
import { postgresLedger, sqliteLedger } from "../../src/dedupe/drizzle.js";
import { guarded } from "../library/harness.js";
import { newSqlitePath, readRows } from "../support/database.js";
import { type Postgres, query, startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";

const SDL = `type Mutation {
  reject(item: String, note: String): Json @dedupe(keys: ["note", "item"])
  replay(item: String, note: String): Json @dedupe(keys: ["item"], onDuplicate: REPLAY)
  keyed(item: String, key: String): Json @dedupe(idempotencyKey: "key")
  keyedListed(item: String, key: String): Json @dedupe(keys: ["item"], idempotencyKey: "key")
  brief(item: String): Json @dedupe(keys: ["item"], ttlMs: 50, onDuplicate: REPLAY)
  mutex(item: String): Json @dedupe(keys: ["item"], ttlMs: 0)
  keyedMutex(item: String, key: String): Json @dedupe(keys: ["item"], ttlMs: 0, idempotencyKey: "key")
  forever(item: String): Json @dedupe(keys: ["item"], permanent: true)
  seats(item: String, seats: [Int!]!): Json @dedupe(keys: ["seats[]"])
  unguarded(item: String): Json
}`;
const SALES = "create table sales (item text)";

/** `selling(item, finish)` makes a callback that writes a sale, and ends as `finish` does. */
function rigOn(url, ledger, selling) {
  let callbacks = 0;
  const sell = (info, item, finish = () => `${item} #${callbacks}`) =>
    ledger.once(info, (tx) => {
      callbacks++;
      return selling(item, finish)(tx);
    });
  const server = (options = {}) =>
    guarded(SDL, { ledger, resolve: ({ item }, info, { finish }) => sell(info, item, finish), ...options });
  return {
    url,
    ledger,
    sell,
    server,
    /** One call, on a server that has seen no other. */
    call: (field, context = {}) => server().call(field, context),
    /** The same, with this callback. */
    once: (field, callback) =>
      server().call(field, { resolve: (_args, info) => ledger.once(info, callback) }),
    callbacks: () => callbacks,
    // Both read on a connection of their own, and so see only what is committed.
    sales: async () => (await readRows(url, "select item from sales order by item")).map(({ item }) => item),
    claims: () => readRows(url, "select * from dedupe_claims order by digest"),
  };
}

export function openSqlite() {
  const path = newSqlitePath();
  const client = new Database(path);
  onTestFinished(() => void client.close());
  client.pragma("journal_mode = WAL");
  const db = drizzleSqlite(client);
  migrateSqlite(db, { migrationsFolder: packaged("drizzle/sqlite") });
  client.exec(SALES);
  const table = sqliteTable("sales", { item: text() });
  const insert = (tx, item) => tx.insert(table).values({ item });
  const selling = (item, finish) => (tx) => {
    insert(tx, item).run();
    return finish(tx);
  };
  return { ...rigOn(path, sqliteLedger(db), selling), client, insert, exec: (sql) => client.exec(sql) };
}

/** Declares a suite with a PostgreSQL server. Its `open` takes the options of a pool. */
export function describePostgres(name, suite) {
  describe.skipIf(missing("postgres"))(name, () => {
    let postgres: Postgres;
    beforeAll(async () => {
      postgres = await startPostgres({ args: ["-c", "fsync=off"] });
    });
    afterAll(() => postgres.stop());
    suite(async (options = {}) => openPostgres(await postgres.createDatabase(), options));
  });
}

async function openPostgres(url, options) {
  const migrator = drizzlePostgres(url);
  await migratePostgres(migrator, { migrationsFolder: packaged("drizzle/postgres") });
  await migrator.$client.end();
  await query(url, SALES);
  const pool = new pg.Pool({ connectionString: url, ...options }).on("error", () => {});
  onTestFinished(() => pool.end());
  const table = pgTable("sales", { item: pgText() });
  const insert = (tx, item) => tx.insert(table).values({ item });
  const selling = (item, finish) => async (tx) => {
    await insert(tx, item);
    return finish(tx);
  };
  const ledger = postgresLedger(drizzlePostgres(pool));
  return { ...rigOn(url, ledger, selling), pool, insert, exec: (sql) => query(url, sql) };
}

/** Declares one suite on both dialects. */
export function describeLedgers(name, suite) {
  describe(`${name} on SQLite`, () => suite(async () => openSqlite()));
  describePostgres(`${name} on PostgreSQL`, suite);
}

/** Less the one that the schema's permanent field draws on a memory store. */
export function warningsOf(server) {
  return server
    .events("warning")
    .map(({ code }) => code)
    .filter((code) => code !== "PERMANENT_IN_MEMORY");
}

export function fail(message = "failed") {
  throw new Error(message);
}
