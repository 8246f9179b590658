// What `assertWritesOnce` says of right and wrong mutations. test/ledger/suite/test-kit.ts runs it on every ledger.
import { AssertionError } from "node:assert";
import { randomUUID } from "node:crypto";
import { buildSchema, graphql } from "graphql";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { claimOf, createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { quorumStore } from "../../src/dedupe/redis.js";
import { ledgerSql, pgLedger } from "../../src/dedupe/sql.js";
import { assertWritesOnce } from "../../src/dedupe/testing.js";
import { owned, storeOn } from "../stores/holds.js";
import { storeIn } from "../stores/postgres-stores.js";
import { newDatabase } from "../support/database.js";
import { reservePort } from "../support/ports.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";

describe.skipIf(missing("postgres"))("assertWritesOnce", () => {
  let url: string;
  let pool: pg.Pool;
  let ledger: ReturnType<typeof pgLedger>;
  beforeAll(async () => {
    url = await newDatabase("postgres");
    pool = new pg.Pool({ connectionString: url });
    ledger = pgLedger(pool);
    const tables =
      "create table orders (sku text); create table items (sku text); create table emails (sku text unique)";
    await pool.query([...ledgerSql("postgres"), tables].join(";"));
  });
  afterAll(() => pool.end());

  const insert = (db, table: string, sku: string) => db.query(`insert into ${table} values ($1)`, [sku]);
  const writeOrder = (db, sku: string) =>
    insert(db, "orders", sku)
      .then(() => insert(db, "items", sku))
      .then(() => insert(db, "items", sku))
      .then(() => sku);
  const rightly = ({ sku }, info) => ledger.once(info, (tx) => writeOrder(tx, sku));
  // pg gives each count as a string.
  const count = async () =>
    (
      await pool.query(
        "select (select count(*) from orders) as orders, (select count(*) from items) as items",
      )
    ).rows[0];

  /** The options of `assertWritesOnce` for one mutation, which is right in all that is not given. */
  function app({
    rule = "onDuplicate: REPLAY",
    resolve = rightly,
    args = (n: number) => `sku: "${n}"`,
    applied = true,
    options = {},
  } = {}) {
    const user = randomUUID();
    const dedupe = createDedupe({
      store: memoryStore(),
      ledger,
      caller: () => user,
      authorize() {},
      ...options,
    });
    onTestFinished(() => dedupe.close());
    const plain = buildSchema(`${dedupe.typeDefs} type Query { ok: Int } type Mutation {
      order(sku: String!, shop: String = "${user}", key: String): String @dedupe(${rule})
      other(n: Int): Int @dedupe(keys: ["n"])
    }`);
    const guarded = dedupe.apply(plain);
    const rootValue = { order: (given, _context, info) => resolve(given, info), other: ({ n }) => n };
    const run = (field: string) =>
      graphql({ schema: applied ? guarded : plain, rootValue, source: `mutation { ${field} }` });
    // As graphql-request does.
    async function send(n: number) {
      const { data, errors } = await run(`order(${args(n)})`);
      if (errors) throw errors[0];
      return data;
    }
    return { options: { dedupe, send, count }, dedupe, run };
  }

  async function failureOf(options): Promise<{ message: string; failed: string[] }> {
    const error = await assertWritesOnce(options).then(
      () => expect.unreachable("It passed."),
      (thrown) => thrown,
    );
    expect(error).toBeInstanceOf(AssertionError);
    const failed = [...error.message.matchAll(/^(\w+|A lone call): /gm)].map(([, name]) => name);
    return { message: error.message, failed };
  }

  describe("passes", () => {
    test.each([
      ["a replayed request", "onDuplicate: REPLAY"],
      ["a listed key, whose duplicates are refused", 'keys: ["sku"]'],
      ["a permanent key", 'keys: ["sku"], permanent: true'],
    ])("%s, twice in a row on one database", async (_, rule) => {
      const { options } = app({ rule });
      await assertWritesOnce(options);
      await assertWritesOnce(options);
      await assertWritesOnce(app({ rule }).options);
    });

    test("an idempotency key", () =>
      assertWritesOnce(
        app({ rule: 'idempotencyKey: "key"', args: (n) => `sku: "tea", key: "${n}"` }).options,
      ));

    test("a unique index in place of the ledger", async () => {
      const resolve = ({ sku }) => insert(pool, "emails", sku).then(() => sku);
      const { options } = app({ resolve, options: { ledger: undefined } });
      await assertWritesOnce({
        ...options,
        count: async () => (await pool.query("select from emails")).rowCount,
      });
    });

    test("a count that goes down, as a bigint", async () => {
      const { options } = app();
      await assertWritesOnce({ ...options, count: async () => -BigInt((await count()).orders) });
    });

    test("a step, whose charge outlasts the rollback, and leaves no attempt open", async () => {
      let charges = 0;
      async function resolve(args, info) {
        await claimOf(info).step("charge", () => ++charges);
        return rightly(args, info);
      }
      const { options, dedupe } = app({ resolve });
      await assertWritesOnce({ ...options, count: async () => ({ ...(await count()), charges }) });
      expect([charges, await dedupe.unfinished()]).toEqual([7, []]);
    });

    test("two assertions that are started together", async () => {
      const { options } = app();
      await Promise.all([assertWritesOnce(options), assertWritesOnce(options)]);
    });

    test("only the scenarios that are named", () =>
      assertWritesOnce({
        ...app({ resolve: ({ sku }) => writeOrder(pool, sku) }).options,
        scenarios: ["distinct", "race", "retry", "rollback"],
      }));

    const redis = async () => storeOn((await owned(startRedis())).connect());
    test.for<[string, () => unknown]>([
      ["the memory store", () => memoryStore()],
      ["the PostgreSQL store", () => storeIn(url)],
      ["Redis", redis],
      ["a quorum", async () => quorumStore(await Promise.all([redis(), redis(), redis()]))],
    ])("on %s, which keeps its keys, and leaves dedupe as it was", async ([name, connect], { skip }) => {
      skip(!name.includes("store") && missing("redis"));
      const outcomes: string[] = [];
      const onEvent = ({ type, source = "" }) => outcomes.push(`${type} ${source}`.trim());
      const { options, run } = app({ options: { store: await connect(), onEvent } });
      await run("other(n: 1)");
      await assertWritesOnce(options);
      expect(outcomes).toContain("replayed ledger");
      outcomes.length = 0;
      for (const field of ["other(n: 1)", 'order(sku: "after")', 'order(sku: "after")']) await run(field);
      expect(outcomes).toEqual(["rejected store", "succeeded", "replayed store"]);
    });

    test("and brings no fault on another field's calls meanwhile", async () => {
      const { options, run } = app();
      await run("other(n: 1)");
      const answers = [];
      let sent = 0;
      async function send(n: number) {
        if (sent++ > 0) answers.push((await run("other(n: 1)")).errors?.[0].extensions.code);
        return options.send(n);
      }
      await assertWritesOnce({ ...options, send, scenarios: ["storeLost"] });
      expect(answers).toEqual(["DUPLICATE", "DUPLICATE"]);
    });
  });

  describe("fails", () => {
    const unguarded = ({ sku }) => writeOrder(pool, sku);
    const REPEATS = ["race", "retry", "storeLost"];

    test("a callback that writes through the global client, and says so in full", async () => {
      const resolve = ({ sku }, info) => ledger.once(info, () => writeOrder(pool, sku));
      expect(
        (await failureOf(app({ resolve, options: { onEvent() {} } }).options)).message.split("\n"),
      ).toEqual([
        "The mutation does not write exactly once.",
        "",
        "rollback: A call whose transaction was rolled back: expected no change, but got orders +1, items +2.",
        expect.stringMatching(/^ {2}Likely cause: None of the writes .* global client or manager/),
        expect.stringMatching(/^ {2}Remedy: Write through the callback's argument/),
      ]);
    });

    test.each<[string, Parameters<typeof app>[0], string[], RegExp]>([
      [
        "one write inside the transaction and one outside",
        {
          resolve: ({ sku }, info) =>
            ledger.once(info, (tx) =>
              insert(tx, "orders", sku)
                .then(() => insert(pool, "items", sku))
                .then(() => sku),
            ),
        },
        ["rollback"],
        /Only some of the writes .* a write to items is outside it.*\n.*to every write/,
      ],
      [
        "a write after ledger.once",
        {
          resolve: (args, info) =>
            rightly(args, info).then((sku) => insert(pool, "items", sku).then(() => sku)),
        },
        ["storeLost"],
        /but got orders \+0, items \+1\.\n.*before or after ledger.once.*\n.*Move every write/,
      ],
      [
        "a write outside the transaction, after a step",
        {
          resolve: ({ sku }, info) =>
            claimOf(info)
              .step("charge", () => 1)
              .then(() => ledger.once(info, () => writeOrder(pool, sku))),
        },
        ["rollback"],
        /expected orders \+1, items \+2, but got orders \+2, items \+4\.\n.*None of the writes/,
      ],
      [
        "an unapplied schema",
        { applied: false, resolve: unguarded },
        REPEATS,
        /but got orders \+20, items \+40\.[\s\S]*No call reached this dedupe.*\n.*dedupe.apply returns/,
      ],
      [
        "an unapplied schema whose resolver uses the ledger",
        { applied: false },
        ["A lone call"],
        /No call reached this dedupe.*ledger\.once.*\n.*dedupe.apply returns/,
      ],
      [
        "keys that are too wide",
        { rule: 'keys: ["shop"]' },
        ["distinct", ...REPEATS, "rollback"],
        /expected orders \+2, items \+4, but got no change[\s\S]*too wide: different requests share the key \(shop\).*\n.*Add the arguments/,
      ],
      [
        "a missing database guard",
        { resolve: unguarded, options: { ledger: undefined } },
        ["storeLost"],
        /no database guard.*\n.*Give createDedupe a ledger .* or add a unique index/,
      ],
      [
        "a ledger that the resolver does not use",
        { resolve: unguarded },
        ["storeLost"],
        /no database guard.*\n.*Remedy: Do the write inside ledger.once/,
      ],
      ["a field with no window", { rule: "ttlMs: 0, waitMs: 30000" }, REPEATS, /has no window/],
      [
        "keys that are kept although the write was rolled back",
        {
          rule: 'keys: ["sku"]',
          resolve(args, info) {
            claimOf(info).keep();
            return rightly(args, info);
          },
        },
        ["rollback"],
        /its retry was turned away.*\n.*keep\(\)/,
      ],
      ["a field that is only observed", { options: { mode: "observe" } }, REPEATS, /the mode "observe"/],
      [
        "a new idempotency key for each send",
        { rule: 'idempotencyKey: "key"', args: (n) => `sku: "${n}", key: "${randomUUID()}"` },
        REPEATS,
        /no key in common/,
      ],
      [
        "one idempotency key for all",
        { rule: 'idempotencyKey: "key"', args: (n) => `sku: "${n}", key: "one"` },
        ["distinct", ...REPEATS, "rollback"],
        /the same idempotency key/,
      ],
      [
        "a send that ignores n",
        { args: () => 'sku: "tea"' },
        ["distinct", ...REPEATS, "rollback"],
        /Put n into an argument/,
      ],
      [
        "a resolver that writes and then throws",
        { resolve: (args) => unguarded(args).then(() => Promise.reject(new Error("No mail server."))) },
        REPEATS,
        /wrote and then failed, which freed its keys: "No mail server."/,
      ],
      [
        "a request with no caller",
        { options: { caller: () => undefined } },
        ["A lone call"],
        /Mutation.order was refused: .*caller/i,
      ],
      [
        "an invalid request",
        { args: (n) => `sku: ${n}` },
        ["A lone call"],
        /send gave "String cannot represent/,
      ],
      [
        "a count that misses the write",
        { resolve: ({ sku }) => sku },
        ["A lone call"],
        /count does not see what it writes/,
      ],
    ])("%s", async (_, mistake, scenarios, diagnosis) => {
      const { message, failed } = await failureOf(app(mistake).options);
      expect(message).toMatch(diagnosis);
      expect(failed.sort(), message).toEqual([...scenarios].sort());
      expect(message.match(/Likely cause/g), message).toHaveLength(1);
    });

    test("keys that are too wide also in a second run, which they refuse from the start", async () => {
      const { options } = app({ rule: 'keys: ["shop"]' });
      await failureOf(options);
      expect(await failureOf(options)).toEqual({
        failed: ["A lone call"],
        message: expect.stringContaining("too wide"),
      });
    });

    test("an unapplied schema that a unique index hides", async () => {
      const { options } = app({
        applied: false,
        resolve: ({ sku }) => insert(pool, "emails", sku).then(() => sku),
      });
      const emails = async () => (await pool.query("select from emails")).rowCount;
      expect((await failureOf({ ...options, count: emails })).message).toContain(
        "No call reached this dedupe",
      );
    });

    test("a write outside the resolver", async () => {
      const { options } = app();
      const send = (n: number) => insert(pool, "items", "log").then(() => options.send(n));
      expect((await failureOf({ ...options, send, scenarios: ["retry"] })).message).toContain(
        "came from outside it",
      );
    });

    test("a store that is down", async () => {
      const store = storeIn(Object.assign(new URL(url), { port: await reservePort() }).href);
      expect((await failureOf(app({ options: { store } }).options)).message).toMatch(
        /The store failed: .*ECONNREFUSED/,
      );
    });
  });

  test("makes racers overlap, however quick the resolver and however late they come", async () => {
    let [writes, sent] = [0, 0];
    const { options } = app({ rule: "ttlMs: 0", resolve: () => `${++writes}` });
    async function send(n: number) {
      for (let turns = sent++; turns > 0; turns--) await new Promise(setImmediate);
      return options.send(n);
    }
    await assertWritesOnce({ ...options, send, count: () => writes, scenarios: ["race"] });
  });

  test.each<[object, string]>([
    [{ dedupe: {} }, "dedupe must be what createDedupe returned"],
    [{ send: undefined }, "send must be a function"],
    [{ scenarios: [] }, "one or more of distinct, race, retry, storeLost, rollback"],
    [{ scenarios: ["storelost"] }, "one or more of"],
    [{ scenario: "race" }, 'unknown option "scenario"'],
    [{ count: () => undefined }, "but gave undefined"],
    [{ count: () => ({ orders: Promise.resolve(1) }) }, 'its member "orders" is Promise'],
    [{ count: () => [{ count: "1" }] }, "its member \"0\" is { count: '1' }"],
  ])("refuses %o", async (wrong, message) => {
    const error = await assertWritesOnce({ ...app().options, ...wrong }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toContain(message);
  });
});
