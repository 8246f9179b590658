import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { postgresLedger } from "../../src/dedupe/drizzle.js";
import { deferred } from "../library/harness.js";
import { until } from "../support/until.js";
import { describePostgres, fail } from "./rig.js";

const TEA = 'replay(item: "tea")';

/** Starts a call, and returns once it sits in its transaction. */
async function holdOpen(rig, field) {
  const entered = deferred();
  const ending = deferred();
  const finish = () => {
    entered.resolve();
    return ending.promise;
  };
  const answer = rig.call(field, { finish });
  onTestFinished(() => ending.resolve());
  await entered.promise;
  return (value) => {
    ending.resolve(value);
    return answer;
  };
}

function lockWaiters(rig, count) {
  return until(async () => (await rig.exec("select from pg_locks where not granted")).length === count);
}

/** The connection that a pool of one hands out. */
async function onlyClient({ pool }) {
  const client = await pool.connect();
  client.release();
  return client;
}

describePostgres("the ledger on PostgreSQL", (open) => {
  test("opposite key orders never deadlock", async () => {
    const rig = await open();
    // Taken in the order given, each would hold its first key while it waits for the middle one.
    const end = await holdOpen(rig, 'seats(item: "middle", seats: [2])');
    const crossed = ["[1, 2, 3]", "[3, 2, 1]"].map((seats) =>
      rig.call(`seats(item: "row", seats: ${seats})`),
    );
    await lockWaiters(rig, 2);
    await end(new Error("failed"));

    expect((await Promise.all(crossed)).sort()).toEqual(["DUPLICATE", "row #2"]);
  });

  test.each([TEA, 'mutex(item: "tea")'])(
    "%s is not acknowledged after a swallowed SQL error",
    async (field) => {
      const rig = await open();
      const finish = (tx) => tx.execute(sql`select 1 / 0`).catch(() => "swallowed");

      expect(await rig.call(field, { finish })).toMatch(/PostgreSQL rolled back all of its writes/);
      expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
      expect(await rig.call(field)).toBe("tea #2");
    },
  );

  test("an SQL error inside a nested transaction undoes only that", async () => {
    const rig = await open();
    const nested = (tx) => rig.insert(tx, "jam").then(() => tx.execute(sql`select 1 / 0`));

    expect(await rig.call(TEA, { finish: (tx) => tx.transaction(nested).catch(() => "caught") })).toBe(
      "caught",
    );
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a query that the callback returns without awaiting it runs in the transaction", async () => {
    const rig = await open();

    expect(await rig.once(TEA, (tx) => rig.insert(tx, "tea").returning())).toEqual([{ item: "tea" }]);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a branch that outlives a failed callback writes nothing", async () => {
    const rig = await open();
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
    const rig = await open();
    const end = await holdOpen(rig, TEA);
    const duplicate = rig.call(TEA);
    await lockWaiters(rig, 1);

    expect(await Promise.all([end("first"), duplicate])).toEqual(["first", "first"]);
  });

  test("under a stricter isolation level, that duplicate is judged again, and gets the result too", async () => {
    const rig = await open({ options: "-c default_transaction_isolation=serializable" });
    const end = await holdOpen(rig, TEA);
    const duplicate = rig.call(TEA);
    await lockWaiters(rig, 1);

    expect(await Promise.all([end("first"), duplicate])).toEqual(["first", "first"]);
    expect(await rig.call(TEA)).toBe("first");
  });

  test("a lock wait ends in DUPLICATE_IN_PROGRESS, and an idle transaction gives back its connection", async () => {
    const rig = await open();
    const end = await holdOpen(rig, TEA);
    const { extensions } = await rig.server().error(TEA);
    expect(extensions).toMatchObject({ code: "DUPLICATE_IN_PROGRESS", retryable: true, key: ["item"] });

    await until(() => rig.pool.idleCount === rig.pool.totalCount);
    expect(await rig.call(TEA)).toBe("tea #2");
    expect(await end("too late")).toMatch(/idle-in-transaction timeout/);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("the callback has the connection's own lock timeout, and the ledger's settings end with the call", async () => {
    const rig = await open({ max: 1 });
    const settings =
      "select current_setting('lock_timeout') as lock, current_setting('idle_in_transaction_session_timeout') as idle";
    await rig.pool.query("set lock_timeout = '7s'");

    expect(await rig.once(TEA, async (tx) => (await tx.execute(settings)).rows[0].lock)).toBe("7s");
    expect((await rig.pool.query(settings)).rows).toEqual([{ lock: "7s", idle: "0" }]);
  });

  test("one connection serves every ordinary outcome, and gathers no listeners", async () => {
    const rig = await open({ max: 1, query_timeout: 30_000 });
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

  test.each([
    ["BEGIN", undefined],
    ["a statement of the callback", (tx) => tx.execute(sql`select 1`)],
    ["a statement whose error is swallowed", (tx) => tx.execute(sql`select 1`).catch(() => "swallowed")],
    ["COMMIT", () => "done"],
  ])("a frozen server is waited for only once, when %s times out", async (_name, afterFreezing) => {
    const rig = await open({ max: 1, query_timeout: 1000 });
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
    // Without the ledger option, so that no sweep takes the connection.
    const { call } = rig.server({ ledger: undefined });
    if (!afterFreezing) freeze();

    expect(await call(TEA, { finish })).toBe("Query read timeout");
    expect(query).toHaveBeenCalledTimes(1);
    expect(rig.pool.totalCount).toBe(0);
    expect(await call(TEA)).toMatch(/^tea/);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("a connection that is ended under a call fails that call alone", async () => {
    const rig = await open({ max: 1 });
    const finish = (tx) => tx.execute(sql`select pg_terminate_backend(pg_backend_pid())`);

    expect(await rig.call(TEA, { finish })).toMatch(/terminate/);
    expect(await rig.call(TEA)).toBe("tea #2");
    expect(await rig.sales()).toEqual(["tea"]);
  });
});

test("postgresLedger refuses a single connection, which calls would have to share", () => {
  expect(() => postgresLedger(drizzle(new pg.Client()))).toThrow(/for a pg.Pool/);
});
