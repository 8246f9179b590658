// What each ORM does around a transaction on PostgreSQL, it does around the ledger's: logs, hooks, plugins and settings.
import { PrismaPg } from "@prisma/adapter-pg";
import knex from "knex";
import { CamelCasePlugin, CompiledQuery, Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import { describe, expect, test, vi } from "vitest";
import {
  knexLedger,
  kyselyLedger,
  ledgerPool,
  prismaLedger,
  typeormLedger,
} from "../../../src/dedupe/sql.js";
import { PG } from "../../ledger/stack.js";
import { fail, ownRig } from "../../ledger/suite/rig.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { generatedClient } from "./prisma-generate.js";

// A sweep would show in the logs.
vi.mock("../../../src/dedupe/ledger/sweeper.js", async (original) => ({
  ...(await original()),
  startSweeping: () => async () => {},
}));

const TEA = 'replay(item: "tea")';
const SELL = "insert into sales values ('tea')";
const FAILS_AT_COMMIT = "insert into late values (1), (1)";
const LEVEL = "select current_setting('transaction_isolation') as level";
const POOLS = Object.entries({ "a plain pool": (pool) => pool, ledgerPool });

/** Leaves out the ledger's own statements, which an ORM sees only if they go through it. */
const ofTheUser = (log: string[]): string[] => log.filter((text) => !/dedupe|pg_locks/.test(text));

/** A database with the ledger's tables, and with a second set in the schema `shop`. */
async function database(t) {
  const rig = await ownRig(t, PG);
  await rig.exec(`create table late (n int unique deferrable initially deferred);
    create schema shop; create table shop.sales (item text);
    create table shop.dedupe_claims (like dedupe_claims including all)`);
  /**
   * Gives `once(callback, field)`. A field's first calls send more statements than its later ones, so its server
   * has had `earlierCalls`. A repeat goes to a new server, where only the ledger can stop it.
   */
  async function callerOn(ledger, earlierCalls = 3) {
    const first = rig.server({ ledger });
    const sent = new Set();
    function once(callback, field = TEA) {
      const server = sent.has(field) ? rig.server({ ledger }) : first;
      sent.add(field);
      return server.call(field, { resolve: (_args, info) => ledger.once(info, callback) });
    }
    for (let call = 0; call < earlierCalls; call++) await once(() => "earlier", `replay(item: "${call}")`);
    await rig.exec("delete from dedupe_claims; delete from shop.dedupe_claims");
    return once;
  }
  return {
    ...rig,
    callerOn,
    inShop: async () => [
      (await rig.exec("select from shop.sales")).length,
      (await rig.exec("select from shop.dedupe_claims")).length,
    ],
  };
}

describe.skipIf(missing("postgres"))("Knex", () => {
  async function open(t, config = {}) {
    const rig = await database(t);
    const db = knex({ client: "pg", connection: rig.url, pool: { min: 0, max: 1 }, ...config });
    t.onTestFinished(() => db.destroy());
    const ledger = knexLedger(db);
    return { ...rig, db, once: await rig.callerOn(ledger) };
  }

  test("reports its queries under one transaction id, and later ones under none", async (t) => {
    const { db, once } = await open(t);
    const events = [];
    db.on("query", (event) => events.push(event));
    await once((tx) => tx.raw(SELL).then(() => "sold"));
    await db.raw("select 1");

    expect(ofTheUser(events.map(({ sql }) => sql))).toEqual(["BEGIN;", SELL, "COMMIT;", "select 1"]);
    expect(new Set(events.map((event) => event.__knexUid))).toEqual(new Set([expect.any(String)]));
    expect([...new Set(events.map((event) => event.__knexTxId))]).toEqual([expect.any(String), undefined]);
  });

  test("settles executionPromise once the data is visible, or the commit has failed", async (t) => {
    const { once, sales } = await open(t);
    const hooks = [];
    const writing = (statement) => async (tx) => {
      hooks.push(tx.executionPromise.then(sales, ({ code }) => code));
      await tx.raw(statement);
    };
    await once(writing(FAILS_AT_COMMIT));
    await once(writing(SELL));

    expect(await Promise.all(hooks)).toEqual(["23505", ["tea"]]);
  });

  test("keeps its searchPath, and its hooks for names and rows", async (t) => {
    const { once, inShop } = await open(t, {
      searchPath: ["shop"],
      wrapIdentifier: (name, quote) => quote(name.toLowerCase()),
      postProcessResponse: (result) => (Array.isArray(result) ? result.map(({ item }) => item) : result),
    });
    const sell = (tx) => tx("SALES").insert({ ITEM: "tea" }).returning("ITEM");

    expect([await once(sell), await once(sell), await inShop()]).toEqual([["tea"], ["tea"], [1, 1]]);
  });

  test("drops a connection on which a query has timed out", async (t) => {
    const { db, once } = await open(t);
    const pid = async () => (await db.raw("select pg_backend_pid() as pid")).rows[0].pid;
    const before = await pid();

    expect(await once((tx) => tx.raw("select pg_sleep(0.3)").timeout(20))).toMatch(/timeout/);
    expect(await pid()).not.toBe(before);
  });

  test("gives the callback a connection that takes pg's query objects, as a stream or COPY needs", async (t) => {
    const { once, sales } = await open(t);
    const submit = async (tx) => {
      const query = (await tx.client.acquireConnection()).query(new pg.Query(SELL));
      await new Promise((resolve, reject) => query.on("end", resolve).on("error", reject));
    };

    expect([await once((tx) => submit(tx).then(() => fail())), await sales()]).toEqual(["failed", []]);
    await once(submit);
    expect(await sales()).toEqual(["tea"]);
  });
});

describe.skipIf(missing("postgres")).each([
  ["typeorm", 3],
  ["typeorm-0.3", 0],
  ["typeorm-0.3.11", 3],
])("%s, after %i calls,", (name, earlierCalls) => {
  async function open(t, subscriber = {}, options = async (_url) => ({}), subclass = (base) => base) {
    const rig = await database(t);
    const DataSource = subclass((await import(name)).DataSource);
    const db = new DataSource({ type: "postgres", url: rig.url, poolSize: 1, ...(await options(rig.url)) });
    await db.initialize();
    t.onTestFinished(() => db.destroy());
    const once = await rig.callerOn(typeormLedger(db), earlierCalls);
    db.subscribers.push(subscriber);
    return { ...rig, db, once };
  }
  const sell = (manager) => manager.query(SELL).then(() => "sold");

  test.for(["lock_not_available", "deadlock_detected", "serialization_failure"])(
    "is not retryable if a subscriber fails with %s after a commit that left no key",
    async (failure, t) => {
      const afterTransactionCommit = ({ manager }) => manager.query(`do 'begin raise ${failure}; end'`);
      const { once, sales } = await open(t, { afterTransactionCommit });

      expect([await once(sell, 'mutex(item: "tea")'), await sales()]).toEqual([
        expect.stringMatching("may or may not have been saved"),
        ["tea"],
      ]);
    },
  );

  test("logs its queries", async (t) => {
    const log = [];
    const { once } = await open(t, {}, async () => ({ logger: { logQuery: (text) => log.push(text) } }));
    log.length = 0;
    await once(sell);

    expect(ofTheUser(log)).toEqual(["START TRANSACTION", SELL, "COMMIT"]);
  });

  test.for([
    ["commits", SELL, "beforeCommit 0, afterCommit 1"],
    [
      "fails at its commit",
      `${SELL}; ${FAILS_AT_COMMIT}`,
      "beforeCommit 0, beforeRollback 0, afterRollback 0",
    ],
    ["swallows an SQL error", "select 1 / 0", "beforeRollback 0, afterRollback 0"],
  ])("tells subscribers, who see what is committed, of a callback that %s", async ([, text, expected], t) => {
    const seen = [];
    const subscriber = {};
    for (const when of ["before", "after"])
      for (const what of ["Start", "Commit", "Rollback"])
        subscriber[`${when}Transaction${what}`] = async () =>
          seen.push(`${when}${what} ${(await sales()).length}`);
    const { once, sales } = await open(t, subscriber);
    await once((manager) => manager.query(text).catch(() => {}));

    expect(seen.join(", ")).toBe(`beforeStart 0, afterStart 0, ${expected}`);
  });

  test("runs the ledger's statements under what a subscriber has set at the start", async (t) => {
    const afterTransactionStart = ({ manager }) => manager.query("set local search_path = shop");
    const { once, inShop } = await open(t, { afterTransactionStart });

    expect([await once(sell), await once(sell), await inShop()]).toEqual(["sold", "sold", [1, 1]]);
  });

  test("lets subscribers write before the commit, and after it", async (t) => {
    const { once, sales } = await open(t, {
      beforeTransactionCommit: ({ manager }) =>
        manager.query("insert into sales select 'keys: ' || count(result) from dedupe_claims"),
      afterTransactionCommit: ({ manager }) => manager.query("insert into sales values ('after')"),
    });

    expect([await once(sell), await sales()]).toEqual(["sold", ["after", "keys: 1", "tea"]]);
  });

  test("lets a subscriber satisfy a deferred constraint before the commit", async (t) => {
    const { once, exec } = await open(t, {
      beforeTransactionCommit: ({ manager }) => manager.query("delete from late"),
    });

    expect(await once((manager) => manager.query(FAILS_AT_COMMIT).then(() => "sold"))).toBe("sold");
    expect(await exec("select from late")).toEqual([]);
  });

  test("acknowledges nothing if a subscriber swallows an SQL error before the commit", async (t) => {
    const { once, sales } = await open(t, {
      beforeTransactionCommit: ({ manager }) => manager.query("select 1 / 0").catch(() => {}),
    });

    expect([await once(sell), await sales()]).toEqual([expect.stringMatching("rolled back"), []]);
  });

  test("commits nothing if a subscriber throws before the commit", async (t) => {
    const { once, sales, claims } = await open(t, { beforeTransactionCommit: () => fail("vetoed") });

    expect([await once(sell), await sales(), await claims()]).toEqual(["vetoed", [], []]);
  });

  test("writes to the primary, and not to a replica", async (t) => {
    const { once, sales } = await open(t, {}, async (url) => ({
      replication: { master: { url }, slaves: [{ url: await newDatabase("postgres") }] },
    }));

    expect([await once(sell), await once(sell), await sales()]).toEqual(["sold", "sold", ["tea"]]);
  });

  test.runIf(name === "typeorm")("keeps the data source's isolation level", async (t) => {
    const { once } = await open(t, {}, async () => ({ isolationLevel: "REPEATABLE READ" }));

    expect(await once((manager) => manager.query(LEVEL))).toEqual([{ level: "repeatable read" }]);
  });

  test("opens the transaction through a subclass's own method", async (t) => {
    const serializable = (DataSource) =>
      class extends DataSource {
        transaction(body) {
          return super.transaction("SERIALIZABLE", body);
        }
      };
    const { once } = await open(t, {}, undefined, serializable);

    expect(await once((manager) => manager.query(LEVEL))).toEqual([{ level: "serializable" }]);
  });

  test("commits nothing for a callback that releases its runner", async (t) => {
    const { once, claims } = await open(t);

    expect(await once((manager) => manager.queryRunner.release())).toBe("DEDUPE_UNAVAILABLE");
    expect(await claims()).toEqual([]);
  });
});

describe.skipIf(missing("postgres")).each(POOLS)("Kysely on %s", (_name, wrap) => {
  async function open(t, config = {}, hooks = {}) {
    const rig = await database(t);
    const pool = wrap(new pg.Pool({ connectionString: rig.url, max: 1 }));
    const db = new Kysely({ dialect: new PostgresDialect({ pool, ...hooks }), ...config });
    t.onTestFinished(() => db.destroy());
    const ledger = kyselyLedger(db, { dialect: "postgres" });
    return { ...rig, db, once: await rig.callerOn(ledger) };
  }
  const sell = (tx) => tx.insertInto("sales").values({ item: "tea" }).returning("item as soldItem").execute();

  test("logs its queries, and runs its plugins", async (t) => {
    const log = [];
    const { once } = await open(t, {
      log: ({ query }) => log.push(query.sql),
      plugins: [new CamelCasePlugin()],
    });

    log.length = 0;
    for (const field of [TEA, 'replay(item: "jam")']) {
      expect(await once(sell, field)).toEqual([{ soldItem: "tea" }]);
      expect(ofTheUser(log.splice(0))).toEqual(["begin", expect.stringContaining('"sold_item"'), "commit"]);
    }
  });

  test("prepares a connection once, and each time that it is reserved", async (t) => {
    let created = 0;
    const hooks = {
      onCreateConnection: async () => void created++,
      onReserveConnection: (connection) =>
        connection.executeQuery(CompiledQuery.raw("set search_path = shop")),
    };
    const { once, inShop } = await open(t, {}, hooks);
    for (const field of [TEA, TEA, 'replay(item: "jam")']) await once(sell, field);

    expect([created, await inShop()]).toEqual([1, [2, 2]]);
  });
});

describe.skipIf(missing("postgres")).each(POOLS)("Prisma on %s", (_name, wrap) => {
  async function open(t, config = {}, extension = {}) {
    const { PrismaClient } = await import(await generatedClient("postgres"));
    const rig = await database(t);
    const pool = wrap(new pg.Pool({ connectionString: rig.url, max: 1 }));
    const db = new PrismaClient({ adapter: new PrismaPg(pool, { disposeExternalPool: true }), ...config });
    t.onTestFinished(() => db.$disconnect());
    const ledger = prismaLedger(db.$extends(extension), { dialect: "postgres" });
    return { ...rig, db, once: await rig.callerOn(ledger) };
  }
  const FIELDS = [TEA, 'replay(item: "jam")'];

  test("logs its queries, and runs its extensions", async (t) => {
    const log = [];
    const create = ({ args, query }) => query({ data: { item: `green ${args.data.item}` } });
    const { db, once } = await open(
      t,
      { log: [{ level: "query", emit: "event" }] },
      { query: { sale: { create } } },
    );
    db.$on("query", ({ query }) => log.push(query));

    for (const field of FIELDS) {
      expect(await once((tx) => tx.sale.create({ data: { item: "tea" } }), field)).toEqual({
        item: "green tea",
      });
      expect(ofTheUser(log.splice(0))).toEqual([expect.stringMatching(/^INSERT/), "COMMIT"]);
    }
  });

  test("keeps the client's isolation level", async (t) => {
    const { once } = await open(t, { transactionOptions: { isolationLevel: "RepeatableRead" } });

    for (const field of FIELDS)
      expect(await once((tx) => tx.$queryRawUnsafe(LEVEL), field)).toEqual([{ level: "repeatable read" }]);
  });

  test("leaves alone a connection that its timer has given to another transaction", async (t) => {
    const { db, once, pause, sales, claims } = await open(t, { transactionOptions: { timeout: 1000 } });
    const slow = await pause((wait) => once(wait));
    const answer = await db.$transaction(
      async (tx) => {
        await tx.$executeRawUnsafe(SELL);
        return slow.end("too late");
      },
      { maxWait: 30_000, timeout: 30_000 },
    );

    expect([answer, await sales(), await claims()]).toEqual([
      expect.stringMatching("outlasted the ORM's time limit"),
      ["tea"],
      [],
    ]);
  });
});
