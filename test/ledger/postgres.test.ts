import { Socket } from "node:net";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { describe, expect, test, vi } from "vitest";
import { postgresLedger } from "../../src/dedupe/drizzle.js";
import { deferred, guarded } from "../library/harness.js";
import { turnedAway } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { openPostgres } from "./rig.js";
import { PG } from "./stack.js";
import { fail, withoutSweep } from "./suite/rig.js";

const TEA = 'replay(item: "tea")';
const PREPARED = "select name, prepare_time from pg_prepared_statements order by name";
const TERMINATE_OTHERS = `select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and pid <> pg_backend_pid()`;

/** The client is told to retry, and only the event has the database's own words. */
function expectUnavailable(answer: unknown, { events }, cause: RegExp): void {
  const causes = events("storeError").map(({ error }) => `${error.message} ${error.cause?.message}`);
  expect([answer, causes]).toEqual(["DEDUPE_UNAVAILABLE", [expect.stringMatching(cause)]]);
}

/** The connection that a pool of one hands out. */
async function onlyClient({ pool }) {
  const client = await pool.connect();
  client.release();
  return client;
}

describe.skipIf(missing("postgres"))("the driver for a pg.Pool", () => {
  test("of two calls with opposite key orders one always wins, though neither waits", async () => {
    const rig = await openPostgres();
    for (let seat = 0; seat < 40; seat += 2) {
      const crossed = [`[${seat}, ${seat + 1}]`, `[${seat + 1}, ${seat}]`].map((seats) =>
        rig.call(`seats(item: "row", seats: ${seats})`, { finish: () => "sold" }),
      );

      expect((await Promise.all(crossed)).sort()).toEqual([expect.stringMatching(/^DUPLICATE/), "sold"]);
    }
  });

  test("an SQL error inside a nested transaction undoes only that", async () => {
    const rig = await openPostgres();
    const nested = (tx) => rig.insert(tx, "jam").then(() => tx.execute(sql`select 1 / 0`));

    expect(await rig.call(TEA, { finish: (tx) => tx.transaction(nested).catch(() => "caught") })).toBe(
      "caught",
    );
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a query that the callback returns without awaiting it runs in the transaction", async () => {
    const rig = await openPostgres();

    expect(await rig.once(TEA, (tx) => rig.insert(tx, "tea").returning())).toEqual([{ item: "tea" }]);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a branch that outlives a failed callback writes nothing", async () => {
    const rig = await openPostgres();
    const rolledBack = deferred();
    let branch: Promise<unknown> | undefined;
    const finish = (tx) => {
      branch = rolledBack.promise.then(() => rig.insert(tx, "late"));
      return Promise.all([branch, Promise.reject(new Error("failed"))]);
    };
    expect(await rig.call(TEA, { finish })).toBe("failed");
    rolledBack.resolve();

    await expect(branch).rejects.toMatchObject({ cause: { message: expect.stringMatching(/has ended/) } });
    expect(await rig.sales()).toEqual([]);
  });

  test("a duplicate waits for an open transaction, and gets its result", async () => {
    const rig = await openPostgres();
    const { end } = await rig.holdOpen(TEA);
    const duplicate = rig.call(TEA);
    await turnedAway(rig.url);

    expect(await Promise.all([end("first"), duplicate])).toEqual(["first", "first"]);
  });

  test("a lock wait ends in DUPLICATE_IN_PROGRESS, and an idle transaction gives back its connection", async () => {
    const rig = await openPostgres();
    const holder = rig.server();
    const field = 'forever(item: "tea")';
    const { end } = await rig.pause((finish) => holder.call(field, { finish }));
    const { extensions } = await rig.server().error(field);
    expect(extensions).toMatchObject({ code: "DUPLICATE_IN_PROGRESS", retryable: true, key: ["item"] });

    await until(() => rig.pool.idleCount === rig.pool.totalCount);
    expect(await rig.call(field)).toBe("tea #2");
    expect(await end("too late")).toMatch(/was idle for too long/);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("the callback has its own lock timeout, whether keys are locked or only read", async () => {
    const rig = await openPostgres({ lock_timeout: 77_000 });
    const finish = async (tx) => (await tx.execute(sql`show lock_timeout`)).rows[0].lock_timeout;
    const fields = [
      TEA,
      "seats(seats: [1, 2])",
      'mutex(item: "a")',
      'keyedMutex(item: "a", key: "k")',
      "keyed",
    ];

    for (const field of fields) expect(await rig.call(field, { finish }), field).toBe("77s");
  });

  test("the wait for a later key is bounded too", async () => {
    const rig = await openPostgres();
    await rig.call("seats(seats: [1, 2, 3])");
    await rig.exec("update dedupe_claims set expires_at = 1");
    await rig.exec("begin");
    await rig.exec('select from dedupe_claims order by digest collate "C" desc limit 1 for update');

    expect(await rig.call("seats(seats: [1, 2, 3])")).toBe("DUPLICATE_IN_PROGRESS");
  });

  test("one connection serves every ordinary outcome, and gathers no listeners", async () => {
    const rig = await openPostgres({ max: 1, query_timeout: 30_000 });
    const client = await onlyClient(rig);
    const listeners = client.listenerCount("error");
    const endings = [
      () => fail("Query read timeout"),
      () => new Error(),
      (tx) => tx.execute(sql`select 1 / 0`),
    ];
    for (const finish of [...endings, undefined, undefined]) await rig.call(TEA, { finish });

    expect(await onlyClient(rig)).toBe(client);
    expect(client.listenerCount("error")).toBe(listeners);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a direct connection prepares each statement once, even in a batch that then fails", async () => {
    const rig = await openPostgres({ max: 1 });
    const swallow = (tx) => tx.execute(sql`select 1 / 0`).catch(() => "swallowed");
    await rig.exec("alter table dedupe_claims add constraint refuse check (result is null)");
    expect(await rig.call(TEA)).toMatch(/refuse/);
    await rig.exec("alter table dedupe_claims drop constraint refuse");
    expect(await rig.call(TEA, { finish: swallow })).not.toBe("swallowed");
    await rig.call(TEA);
    const first = (await rig.pool.query(PREPARED)).rows;
    await rig.call('replay(item: "jam")');

    expect(first.length).toBeGreaterThan(3);
    expect((await rig.pool.query(PREPARED)).rows).toEqual(first);
    expect((await rig.sales()).sort()).toEqual(["jam", "tea"]);
  });

  test("a connection keeps a bounded number of prepared statements", async () => {
    const rig = await openPostgres({ max: 1 });
    const ledger = postgresLedger(rig.db);
    for (let ttlMs = 1000; ttlMs < 1080; ttlMs++) {
      const sdl = `type Mutation { write(id: Int): Json @dedupe(keys: ["id"], ttlMs: ${ttlMs}) }`;
      await guarded(sdl, { ledger, resolve: (_args, info) => ledger.once(info, () => 1) }).call(
        `write(id: ${ttlMs})`,
      );
    }

    expect(await rig.exec("select from dedupe_claims")).toHaveLength(80);
    expect((await rig.pool.query(PREPARED)).rows).toHaveLength(64);
  });

  test("a plan that was made for an empty table is not kept when the table has grown", async () => {
    const rig = await openPostgres({ max: 1 });
    // An observed call searches for a key with no window before its callback.
    const { call } = rig.server({ mode: "observe", ledger: withoutSweep(rig.ledger) });
    const scanned = sql`select seq_tup_read from pg_stat_xact_user_tables where relname = 'dedupe_claims'`;
    const finish = async (tx) => Number((await tx.execute(scanned)).rows[0].seq_tup_read);
    await rig.exec("vacuum analyze dedupe_claims");
    // PostgreSQL may settle on one plan after five runs.
    for (let run = 0; run < 10; run++) await call('mutex(item: "tea")');
    await rig.exec("insert into dedupe_claims select md5(n::text), '' from generate_series(1, 10000) as n");

    expect(await call('mutex(item: "tea")', { finish })).toBe(0);
  });

  test("DISCARD ALL between calls costs none of them", async () => {
    const rig = await openPostgres({ max: 1 });
    for (const item of ["a", "b", "c"]) {
      expect(await rig.call(`replay(item: "${item}")`)).toMatch(`${item} #`);
      await rig.pool.query("discard all");
    }
    expect((await rig.sales()).sort()).toEqual(["a", "b", "c"]);
  });

  test.each([
    ["a column changes its type", () => "alter table dedupe_claims alter digest type varchar(64)"],
    [
      "BEGIN is the only statement left prepared",
      (names) => names.map((name) => `deallocate "${name}"`).join(";"),
    ],
  ])("no call fails after %s", async (_name, change) => {
    const rig = await openPostgres({ max: 1 });
    await rig.call('replay(item: "jam")');
    const { rows } = await rig.pool.query(
      "select name from pg_prepared_statements where statement <> 'BEGIN'",
    );
    await rig.pool.query(change(rows.map(({ name }) => name)));

    expect(await rig.call(TEA)).toBe("tea #2");
    expect(await rig.sales()).toEqual(["jam", "tea"]);
  });

  test("a callback that drops the prepared statements commits nothing, and its retry does", async () => {
    const rig = await openPostgres({ max: 1 });
    await rig.call('replay(item: "jam")');
    const finish = (tx) => tx.execute(sql`deallocate all`).then(() => "done");

    expect(await rig.call(TEA, { finish })).toMatch(/does not exist/);
    expect(await rig.sales()).toEqual(["jam"]);
    expect(await rig.call(TEA, { finish })).toBe("done");
  });

  test.each([
    ["BEGIN", undefined],
    ["a statement of the callback", (tx) => tx.execute(sql`select 1`)],
    ["a statement whose error is swallowed", (tx) => tx.execute(sql`select 1`).catch(() => "swallowed")],
    ["COMMIT", () => "done"],
  ])("a frozen server is waited for only once, when %s times out", async (_name, afterFreezing) => {
    const rig = await openPostgres({ max: 1, query_timeout: 1000 });
    const client = await onlyClient(rig);
    const query = vi.spyOn(client, "query");
    // From here on nothing reaches the server, so nothing comes back.
    const freeze = () => {
      client.connection.stream.cork();
      query.mockClear();
    };
    const finish = (tx) => {
      freeze();
      return afterFreezing(tx);
    };
    const server = rig.server({ ledger: withoutSweep(rig.ledger) });
    if (!afterFreezing) freeze();

    expectUnavailable(await server.call(TEA, { finish }), server, /Query read timeout/);
    expect(query).toHaveBeenCalledTimes(1);
    expect(rig.pool.totalCount).toBe(0);
    expect(await server.call(TEA)).toMatch(/^tea/);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a connection that is ended just as the pool hands it out does not crash the process", async () => {
    const rig = await openPostgres({ max: 1 });
    // Holds back what the server sends after the login, so that "ready" and "terminated" arrive in one chunk.
    rig.pool.options.stream = () => {
      rig.pool.options.stream = undefined;
      const socket = new Socket();
      const [chunks, emit] = [[], socket.emit.bind(socket)];
      socket.emit = (event, chunk) => {
        if (event !== "data") return emit(event, chunk);
        chunks.push(chunk);
        if (chunk.includes("57P01")) return emit("data", Buffer.concat(chunks));
        if (chunk.includes("Z\0\0\0\x05")) void rig.exec(TERMINATE_OTHERS);
        return true;
      };
      return socket;
    };

    const server = rig.server({ ledger: withoutSweep(rig.ledger) });
    expectUnavailable(await server.call(TEA), server, /terminat/);
    expect(await rig.call(TEA)).toBe("tea #1");
  });

  test("pgLedger's tx refuses to begin or end a transaction, but takes savepoints", async () => {
    const rig = await openPostgres({}, PG);
    for (const query of [
      "BEGIN",
      " commit;",
      "Rollback",
      { text: "END" },
      "start transaction",
      "rollback work",
    ]) {
      expect(await rig.call(TEA, { finish: (tx) => tx.query(query) })).toMatch(/Throw to roll back/);
    }
    expect(await rig.call(TEA, { finish: (tx) => tx.release() })).toMatch(/Do not call tx.release/);
    const savepoint = ["savepoint a", "delete from sales", "rollback to a", "ROLLBACK WORK TO SAVEPOINT a"];
    const finish = (tx) => Promise.all(savepoint.map((text) => tx.query(text))).then(() => "sold");

    expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual(["sold", ["tea"]]);
  });

  test("a connection that is ended under a call fails that call alone", async () => {
    const rig = await openPostgres({ max: 1 });
    const finish = (tx) => tx.execute(sql`select pg_terminate_backend(pg_backend_pid())`);

    const server = rig.server();
    expectUnavailable(await server.call(TEA, { finish }), server, /terminat/);
    expect(await rig.call(TEA)).toBe("tea #2");
    expect(await rig.sales()).toEqual(["tea"]);
  });
});

test("postgresLedger refuses a single connection, which calls would have to share", () => {
  expect(() => postgresLedger(drizzle(new pg.Client()))).toThrow(/for a pg.Pool/);
});
