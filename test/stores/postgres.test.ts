// The PostgreSQL store: the suite for all stores, its batches, its table, and a pool's settings.
import fc from "fast-check";
import { buildSchema, graphql } from "graphql";
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { postgresStore, postgresStoreSql } from "../../src/dedupe/sql.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import { newDatabase } from "../support/database.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { lockWaiters, query } from "../support/postgres.js";
import { startProcess } from "../support/processes.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { holdOn, keep, keySet, LONG_MS, newPrefix, statesOf, take } from "./holds.js";
import { holding, poolOn, sessionsIn, storeIn } from "./postgres-stores.js";
import { storeSuite } from "./suite.js";

describe.skipIf(missing("postgres"))("PostgreSQL", () => {
  let url: string;
  beforeAll(async () => {
    url = await newDatabase("postgres");
  });

  describe("directly", () => storeSuite((schema) => storeIn(url, { schema })));

  describe.skipIf(missing("pgbouncer"))("behind PgBouncer", () => {
    let pooled: string;
    beforeAll(async () => {
      pooled = await startPgBouncer(url);
    });
    storeSuite((schema) => storeIn(pooled, { schema }));
  });

  describe("a batch", () => {
    const KEYS = [..."abcd"];
    const roughly = (record) =>
      record && { ...record, remainingMs: Math.round(record.remainingMs / LONG_MS) };
    const comparable = (record) => record && [record.state, record.owner, record.result, record.inLedger];

    /** Each acquire has an owner of its own, as in the engine. The other operations use an earlier one's. */
    async function perform(store: Store, { name, keys, earlier, ttlMs, flag }, index: number) {
      const hold = holdOn(keys, { owner: `owner ${name === "acquire" ? index : earlier % (index || 1)}` });
      if (name === "renew") return store.renew({ ...hold, leaseMs: 3 * LONG_MS });
      if (name === "read") return (await store.read(hold.keys)).map(comparable);
      if (name === "forget") return store.forget(hold.keys, flag ? keys.map(() => hold.owner) : undefined);
      if (name === "settle")
        return store.settle(
          hold,
          keys.map((result) => ({ ttlMs, result, inLedger: flag })),
        );
      const answer = await store.acquire({ ...hold, owner: index ? hold.owner : "owner 0" }, false);
      return answer.granted || answer.records.map(comparable);
    }

    test("gives the answers, and leaves the records, of the memory store taking one operation at a time", async () => {
      const store = storeIn(url, { schema: newPrefix() });
      const operation = fc.record({
        name: fc.constantFrom("acquire", "acquire", "settle", "settle", "renew", "read", "forget"),
        keys: fc.oneof(fc.shuffledSubarray(KEYS, { minLength: 1 }), fc.constantFrom(["a"], ["a", "b"])),
        earlier: fc.nat(20),
        ttlMs: fc.constantFrom(0, 0, 2 * LONG_MS, Infinity),
        flag: fc.boolean(),
      });
      let run = 0;
      const property = fc.asyncProperty(
        fc.array(operation, { maxLength: 14, size: "max" }),
        async (drawn) => {
          const ownKeys = (keys: readonly string[]) => keys.map((key) => `${key}${run}`);
          run++;
          const operations = drawn.map((each) => ({ ...each, keys: ownKeys(each.keys) }));
          const model = memoryStore();
          const expected = [];
          for (const [index, each] of operations.entries()) expected.push(await perform(model, each, index));
          expect(await Promise.all(operations.map((each, index) => perform(store, each, index)))).toEqual(
            expected,
          );
          const left = async (from: Store) =>
            (await from.read(keySet(ownKeys(KEYS)))).map((each) => [
              comparable(each),
              roughly(each)?.remainingMs,
            ]);
          expect(await left(store)).toEqual(await left(model));
        },
      );
      await fc.assert(property, { numRuns: 300, seed: 1 });
    });

    test("of a thousand duplicates is one statement, whose reply has the result only twice", async () => {
      const replies: string[] = [];
      class Client extends pg.Client {
        query(...args) {
          return super.query(...args).then((result) => {
            replies.push(result.rows?.[0].reply);
            return result;
          });
        }
      }
      const store = storeIn({ connectionString: url, Client }, { schema: newPrefix() });
      await keep(store, await take(store, ["a"]), LONG_MS, "order");
      replies.length = 0;
      const answers = await Promise.all(
        Array.from({ length: 1000 }, () => store.acquire(holdOn(["a"]), true)),
      );
      expect(answers).toMatchObject(Array(1000).fill({ records: [{ result: "order" }] }));
      expect(replies.join().split(btoa("order")).length - 1).toBe(2);
    });

    test("takes a key that is listed twice", async () => {
      const store = storeIn(url, { schema: newPrefix() });
      expect(await keep(store, await take(store, ["a", "a"]))).toBe(true);
    });

    test.each(["read\\ committed", "repeatable\\ read", "serializable"])(
      "that waited for another process's sees what that one wrote, under %s",
      async (level) => {
        const schema = newPrefix();
        const store = storeIn(
          { connectionString: url, options: `-c default_transaction_isolation=${level}` },
          { schema },
        );
        await take(store, ["created"]);
        const request = {
          operation: 0,
          action: "acquire",
          digest: "a",
          owner: "other",
          fingerprint: "",
          ttl_ms: LONG_MS,
        };
        const commit = await holding(
          url,
          `call "${schema}".dedupe_store_v1('${JSON.stringify([[request]])}', 0, 0)`,
        );
        const asking = store.acquire(holdOn(["a"]), false);
        await lockWaiters(url, 1);
        await commit();
        expect(await asking).toMatchObject({ granted: false, records: [{ owner: "other" }] });
      },
    );
  });

  describe("the table", () => {
    const EVERY_RELATION = `select nspname || '.' || relname as name, relpersistence as persistence
      from pg_class join pg_namespace on pg_namespace.oid = relnamespace
      where nspname !~ '^(pg_|information_schema)' order by 1`;

    test("is logged, and in a schema of its own, with the stored format", async () => {
      const empty = await newDatabase("postgres");
      const store = storeIn(empty);
      const hold = await take(store, ["digest"], { owner: "me", fingerprint: "request" });
      await store.settle(hold, [{ ttlMs: Infinity, result: "é", inLedger: true }]);
      expect(await query(empty, EVERY_RELATION)).toEqual(
        ["", "_expires_at", "_pkey"].map((end) => ({ name: `dedupe.dedupe_store${end}`, persistence: "p" })),
      );
      expect(await query(empty, "select * from dedupe.dedupe_store")).toEqual([
        {
          digest: "digest",
          state: "kept",
          owner: "me",
          fingerprint: "request",
          result: Buffer.from("é"),
          in_ledger: true,
          expires_at: Infinity,
        },
      ]);
    });

    test("is created by whichever of many processes that start at once comes first", async () => {
      for (let round = 0; round < 5; round++) {
        const schema = newPrefix();
        const stores = Array.from({ length: 8 }, () => storeIn(url, { schema }));
        const answers = await Promise.all(stores.map((store) => store.acquire(holdOn(["a"]), false)));
        expect(answers.filter(({ granted }) => granted)).toHaveLength(1);
      }
    });

    test.each(["drop schema % cascade", "drop table %.dedupe_store"])("comes back after %s", async (drop) => {
      const schema = newPrefix();
      const store = storeIn(url, { schema });
      await take(store, ["a"]);
      await query(url, drop.replace("%", `"${schema}"`));
      await take(store, ["a"]);
      expect(await statesOf(store, ["a"])).toEqual(["running"]);
    });

    test("loses its expired rows, however many, and no others", async () => {
      const schema = newPrefix();
      const store = storeIn(url, { schema });
      await keep(store, await take(store, ["permanent"]), Infinity);
      await keep(store, await take(store, ["window"]));
      await take(store, ["running"]);
      await take(
        store,
        Array.from({ length: 2500 }, (_, index) => `${index}`),
        { leaseMs: 1 },
      );
      const digests = () => query(url, `select digest from "${schema}".dedupe_store order by 1 limit 4`);
      await until(async () => (await digests()).length < 4);
      expect(await digests()).toEqual(["permanent", "running", "window"].map((digest) => ({ digest })));
    });

    describe("with a role that may create no schema", () => {
      async function restricted() {
        const [role, schema] = [newPrefix(), newPrefix()];
        await query(url, `create role "${role}" login`);
        return {
          role,
          schema,
          store: storeIn(Object.assign(new URL(url), { username: role }).href, { schema }),
        };
      }

      test("the error names postgresStoreSql, and its advice is enough", async () => {
        const { role, schema, store } = await restricted();
        const refusal = () => take(store, ["a"]).then(String, ({ message }) => message);
        const first = await refusal();
        expect(first).toContain("permission denied for database");
        expect(first).toContain(`postgresStoreSql({ schema: "${schema}" })`);
        for (const statement of [...postgresStoreSql({ schema }), ...postgresStoreSql({ schema })])
          await query(url, statement);
        const grant = first.slice(first.indexOf("GRANT"));
        expect(await refusal()).toMatch(/permission denied for schema.*postgresStoreSql.*GRANT USAGE/);
        await query(url, grant.replaceAll("the_role", `"${role}"`));
        expect(await keep(store, await take(store, ["a"]))).toBe(true);
      });

      test("a schema that it owns is enough", async () => {
        const { role, schema, store } = await restricted();
        await query(url, `create schema "${schema}" authorization "${role}"`);
        expect(await keep(store, await take(store, ["a"]))).toBe(true);
      });
    });
  });

  describe("the connection", () => {
    test("is not the pool's, so a pool that is used up delays nothing", async () => {
      const pool = poolOn({ connectionString: url, max: 1 });
      const client = await pool.connect();
      await client.query("begin");
      const store = postgresStore(pool, { schema: newPrefix(), timeoutMs: LONG_MS });
      expect(await keep(store, await take(store, ["a"]))).toBe(true);
      expect([pool.totalCount, pool.waitingCount]).toEqual([1, 0]);
      client.release();
    });

    test("takes the pool's onConnect, and is not misled by its type parsers, binary mode or search path", async () => {
      const empty = await newDatabase("postgres");
      const store = storeIn({
        connectionString: empty,
        onConnect: (client) => client.query("set application_name = 'shop'"),
        types: { getTypeParser: () => () => "parsed" },
        binary: true,
        pipeline: true,
        options: "-c search_path= -c bytea_output=escape -c timezone=Asia/Tokyo -c extra_float_digits=-3",
      } as pg.PoolConfig);
      await keep(store, await take(store, ["a"]), LONG_MS, "order");
      expect(await store.read(keySet(["a"]))).toMatchObject([{ state: "kept", result: "order" }]);
      expect(await sessionsIn(empty)).toEqual(["shop"]);
    });

    test("opens at first use, serves a guarded field, and closes with the last dedupe", async () => {
      const empty = await newDatabase("postgres");
      const store = postgresStore(poolOn(empty), { timeoutMs: LONG_MS });
      const [first, dedupe] = [createDedupe({ store }), createDedupe({ store })];
      const sdl = `type Query { ok: Int } type Mutation { add(n: Int): Int @dedupe(keys: ["n"], scope: GLOBAL) }`;
      const schema = dedupe.apply(buildSchema(dedupe.typeDefs + sdl));
      expect(await sessionsIn(empty)).toEqual([]);
      let runs = 0;
      const send = () =>
        graphql({ schema, source: "mutation { add(n: 1) }", rootValue: { add: () => ++runs } });
      await Promise.all(Array.from({ length: 20 }, send));
      await first.close();
      expect([runs, await sessionsIn(empty)]).toEqual([1, [""]]);
      await dedupe.close();
      await until(async () => (await sessionsIn(empty)).length === 0);
    });

    test("closes by itself once the pool has ended", async () => {
      const empty = await newDatabase("postgres");
      const pool = poolOn(empty);
      const store = postgresStore(pool, { timeoutMs: LONG_MS });
      store.open(() => {});
      await take(store, ["a"]);
      await pool.end();
      await until(async () => (await sessionsIn(empty)).length === 0);
    });

    test("keeps a process alive for an answer, and no longer", async () => {
      const program = `
        import pg from "pg";
        import { postgresStore } from "./src/dedupe/stores/postgres/postgres-store.ts";
        const store = postgresStore(new pg.Pool({ connectionString: "${url}" }), { timeoutMs: ${LONG_MS} });
        store.open(() => {});
        const hold = { keys: { digests: ["${newPrefix()}"] }, owner: "me", fingerprint: "", leaseMs: ${LONG_MS} };
        console.log((await store.acquire(hold)).granted, await store.renew(hold));`;
      const child = startProcess(process.execPath, ["--import=tsx", "--input-type=module", "-e", program]);
      expect([await child.exited, child.output()]).toEqual([0, "true true\n"]);
    });
  });
});

test.each<[string, () => unknown, string]>([
  ["a client", () => postgresStore(new pg.Client() as never), "pass a pg.Pool"],
  ["a connection string", () => postgresStore("postgres://" as never), "pass a pg.Pool"],
  ["a prefix", () => postgresStore(new pg.Pool(), { prefix: "a" } as never), 'unknown option "prefix"'],
  ["a quote in the schema", () => postgresStore(new pg.Pool(), { schema: 'a"b' }), "schema must be a name"],
  ["a schema that PostgreSQL would cut short", () => postgresStoreSql({ schema: "a".repeat(64) }), "1 to 63"],
  ["a schema in place of options", () => postgresStoreSql("shop" as never), "must be an object"],
  ["no timeout", () => postgresStore(new pg.Pool(), { timeoutMs: 0 }), "timeoutMs must be"],
])("%s is refused at once", (_, make, message) => {
  expect(make).toThrow(message);
});
