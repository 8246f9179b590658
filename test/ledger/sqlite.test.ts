import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import Database from "better-sqlite3";
import { sql } from "drizzle-orm";
import { expect, onTestFinished, test, vi } from "vitest";
import { sqliteLedger } from "../../src/dedupe/drizzle.js";
import { claimOf } from "../../src/dedupe/index.js";
import { stopClock } from "../library/harness.js";
import { until } from "../support/until.js";
import { openSqlite } from "./rig.js";
import { fail } from "./suite/rig.js";

function otherConnection({ url }) {
  const other = new Database(url);
  onTestFinished(() => void other.close());
  return other;
}

/** Sells each item in the same turn, with its own ending. */
function batch(rig, endings) {
  const { call } = rig.server();
  return Object.entries(endings).map(([item, finish]) => call(`reject(item: "${item}")`, { finish }));
}

test("calls of one turn share a commit, and settle only after it", async () => {
  const rig = await openSqlite();
  stopClock();
  const committed = otherConnection(rig).prepare("select count(*) from sales").pluck();
  const during = () => committed.get();
  const resolve = async ({ item }, info) => [await rig.sell(info, item, during), committed.get()];
  const { call } = rig.server({ resolve });

  const answers = await Promise.all(["a", "b", "c"].map((item) => call(`reject(item: "${item}")`)));
  expect(answers).toEqual(Array(3).fill([0, 3]));
});

test("a long batch commits what it has, and lets the event loop turn before the rest", async () => {
  const rig = await openSqlite();
  const clock = stopClock();
  const [slow, next] = batch(rig, { a: () => void clock.advance(100), b: () => "b" });

  await slow;
  expect(rig.callbacks()).toBe(1);
  expect(await next).toBe("b");
});

test("each callback of a batch runs in the async context of its own request", async () => {
  const { call } = (await openSqlite()).server();
  const request = new AsyncLocalStorage();
  const finish = () => request.getStore();
  const calls = ["a", "b"].map((item) => request.run(item, call, `reject(item: "${item}")`, { finish }));

  expect(await Promise.all(calls)).toEqual(["a", "b"]);
});

test("calls that fail leave their neighbours committed", async () => {
  const rig = await openSqlite();
  stopClock();
  const answers = batch(rig, {
    a: () => "a",
    b: () => fail(),
    c: () => new Error("returned"),
    d: (tx) => tx.run(sql`insert into dedupe_claims (digest) values ('no fingerprint')`),
    e: () => "e",
  });

  expect(await Promise.all(answers)).toEqual([
    "a",
    "failed",
    "returned",
    expect.stringMatching(/Failed/),
    "e",
  ]);
  expect(await rig.sales()).toEqual(["a", "e"]);
  expect(await rig.claims()).toHaveLength(2);
});

test.each([
  ["throws", fail],
  ["swallows", () => "swallowed"],
])(
  "when the disk fills under a call that %s the error, none is acknowledged without its row",
  async (_, onFull) => {
    const rig = await openSqlite();
    stopClock();
    rig.client.pragma(`max_page_count = ${rig.client.pragma("page_count", { simple: true }) + 5}`);
    const fill = (tx) => {
      try {
        return rig.insert(tx, "x".repeat(1e6)).run();
      } catch {
        return onFull("private");
      }
    };

    const [before, filler, after] = await Promise.all(batch(rig, { a: () => "a", b: fill, c: () => "c" }));
    expect(before).toMatch(/^SQLite rolled back/);
    expect(filler).toMatch(/^private|^SQLite rolled back/);
    expect(after).toBe("c");
    expect(await rig.sales()).toEqual(["c"]);
    expect(await rig.claims()).toHaveLength(1);
  },
);

test("a callback that swallows the end of its transaction can write no further", async () => {
  const rig = await openSqlite();
  const answer = rig.once('reject(item: "tea")', (tx) => {
    try {
      tx.run(sql`insert or rollback into dedupe_claims (digest) values ('no fingerprint')`);
    } catch {
      return rig.insert(tx, "tea").run();
    }
  });

  expect(await answer).toMatch(/^SQLite rolled back/);
  expect(await rig.sales()).toEqual([]);
});

test("a COMMIT that is refused acknowledges nobody, and the next one works", async () => {
  const rig = await openSqlite();
  stopClock();
  rig.exec("create table users (id integer primary key)");
  rig.exec("create table late (user_id references users (id) deferrable initially deferred)");
  const answers = batch(rig, { a: () => "a", b: (tx) => tx.run(sql`insert into late values (1)`) });

  expect(await Promise.all(answers)).toEqual(Array(2).fill("FOREIGN KEY constraint failed"));
  expect(await rig.call('reject(item: "a")')).toBe("a #3");
  expect(await rig.sales()).toEqual(["a"]);
});

test("a callback that leaves an iterator open is undone and told why, and the write lock is given up", async () => {
  const rig = await openSqlite();
  stopClock();
  const items = rig.client.prepare("select item from sales").pluck();
  let iterator: Iterator<string>;
  const answers = batch(rig, {
    a: () => [...items.iterate()].join(),
    b: () => {
      iterator = items.iterate();
      return iterator.next().value;
    },
    c: () => "c",
  });

  expect(await Promise.all(answers)).toEqual(["a", ...Array(2).fill(expect.stringMatching(/iterator open/))]);
  expect([rig.client.inTransaction, await rig.sales()]).toEqual([false, ["a"]]);
  iterator.return();
  expect(await rig.call('reject(item: "b")')).toBe("b #3");
  // The driver's own, and not a wrapper.
  expect(String(items.iterate)).toContain("[native code]");
});

test("a query that was built in the callback cannot run after it", async () => {
  const rig = await openSqlite();
  const built = [];
  await rig.call('reject(item: "tea")', { finish: (tx) => built.push(rig.insert(tx, "late")) });

  expect(() => built[0].run()).toThrow();
  expect(await rig.sales()).toEqual(["tea"]);
});

const writeLater = async (tx, insert) => {
  insert(tx, "at once").run();
  await insert(tx, "awaited");
};

test.each([
  ["is async", (insert) => async (tx) => insert(tx, "tea").run()],
  ["returns a query that it has not run", (insert) => (tx) => insert(tx, "tea")],
  ["returns the promise of an async helper", (insert) => (tx) => writeLater(tx, insert)],
  ["returns Promise.all of its queries", (insert) => (tx) => Promise.all([insert(tx, "a"), insert(tx, "b")])],
  ["nests an async transaction", (insert) => (tx) => tx.transaction((inner) => writeLater(inner, insert))],
])("a callback that %s throws, and writes nothing then or later", async (_name, callbackWith) => {
  const rig = await openSqlite();

  expect(await rig.once('reject(item: "tea")', callbackWith(rig.insert))).toMatch(/must be synchronous/);
  await nextTurn();
  expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
});

test("the event loop turns while another connection holds the write lock", async () => {
  const rig = await openSqlite();
  stopClock();
  // Only this thread can free the lock, so a wait inside SQLite would outlast the test.
  rig.client.pragma("busy_timeout = 70000");
  const other = otherConnection(rig).exec("BEGIN IMMEDIATE");
  const exec = vi.spyOn(rig.client, "exec");
  const answer = rig.call('reject(item: "tea")');
  await until(() => exec.mock.results.filter(({ type }) => type === "throw").length > 1);

  other.exec("COMMIT");
  expect(await answer).toBe("tea #1");
  expect(rig.client.pragma("busy_timeout", { simple: true })).toBe(70_000);
});

test("a write lock that is never freed ends in DEDUPE_UNAVAILABLE, and keep() still holds the keys", async () => {
  const rig = await openSqlite();
  const clock = stopClock();
  otherConnection(rig).exec("BEGIN IMMEDIATE");
  const resolve = ({ item }, info) => {
    claimOf(info).keep();
    return rig.sell(info, item);
  };
  const { call } = rig.server({ resolve });
  const answer = call('reject(item: "tea")');
  await nextTurn();
  clock.advance(5001);

  expect(await answer).toBe("DEDUPE_UNAVAILABLE");
  expect(rig.callbacks()).toBe(0);
  expect(await call('reject(item: "tea")')).toBe("DUPLICATE");
});

test("a call does not join a transaction that the application has open", async () => {
  const rig = await openSqlite();
  stopClock();
  rig.exec("BEGIN");
  const answer = rig.call('reject(item: "tea")');
  await nextTurn();
  await nextTurn();
  rig.exec("ROLLBACK");

  expect(await answer).toBe("tea #1");
  expect(await rig.sales()).toEqual(["tea"]);
});

test("sqliteLedger says what it takes", async () => {
  const { client } = await openSqlite();

  expect(() => sqliteLedger(client)).toThrow(/pass the database that drizzle\(\)/);
});
