// What the protocol may ask of a `Database` besides its rows: not to wait, a plain transaction, and whether the callback wrote.
import { describe, expect, test } from "vitest";
import { errorKind, KEY_LOCKED, withAdvice } from "../../../src/dedupe/ledger/errors.js";
import { databaseOf } from "../../../src/dedupe/ledger/ledger.js";
import type { Rig } from "./rig.js";
import { deadlocker } from "./sql-errors.js";

const row = (digest: string, remainingMs = 60_000) => ({ digest, fingerprint: "f", remainingMs });

export function databaseSeams(rig: Rig): void {
  const { dialect } = rig.stack;
  const onPostgres = dialect === "postgres";

  /** With no `keys`, a plain transaction. Gives the callback's value, and what `afterCallback` says. */
  function transact(callback, { keys, watch = false, noWait } = {}) {
    function* body(tx) {
      if (keys) yield* tx.lock(keys);
      yield* tx.beforeCallback(watch);
      const value = yield* tx.run(callback);
      const wrote = yield* tx.afterCallback();
      if (keys?.length)
        yield* tx.write(
          keys.map((key) => row(key)),
          0,
        );
      return { value, wrote };
    }
    return databaseOf(rig.ledger).transaction(keys ?? [], body, { noWait, info: {} });
  }
  const sell = (tx) => rig.insert(tx, "tea");
  const inTurn =
    (...texts) =>
    (tx) =>
      texts.reduce((before, text) => rig.after(before, () => rig.raw(tx, text)), undefined);
  const setting = (name) => async (tx) =>
    (await rig.raw(tx, `select current_setting('${name}') as value`))[0].value;

  describe("a plain transaction", () => {
    test("commits and rolls back without the ledger's tables", async () => {
      await rig.exec("alter table dedupe_claims rename to hidden");
      const sellAndFail = (tx) => rig.after(sell(tx), () => JSON.parse("{"));
      const outcomes = [
        await transact(sell).catch(String),
        await transact(sellAndFail).catch((error) => error.name),
      ];
      await rig.exec("alter table hidden rename to dedupe_claims");

      expect(outcomes).toMatchObject([{ wrote: undefined }, "SyntaxError"]);
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("fails if its callback swallows an error that undid its writes", async (t) => {
      const deadlock = dialect === "mysql" && (await deadlocker(rig, t));
      const statement = onPostgres
        ? "select 1 / 0"
        : "insert or rollback into dedupe_claims (digest) values ('no fingerprint')";
      const swallow = (tx) => {
        try {
          return (deadlock ? deadlock(tx) : rig.raw(tx, statement)).catch(() => "swallowed");
        } catch {
          return "swallowed";
        }
      };
      const error = await transact((tx) => rig.after(sell(tx), () => swallow(tx))).catch(withAdvice);

      expect(error.message).toMatch(/(PostgreSQL|MySQL|SQLite) rolled back/);
      expect(await rig.sales()).toEqual([]);
    });

    test.runIf(onPostgres)("has no idle timeout", async () => {
      expect((await transact(setting("idle_in_transaction_session_timeout"))).value).toBe("0");
    });

    test.runIf(dialect === "mysql")("has the connection's own timeouts", async () => {
      const timeouts = (tx) =>
        rig.raw(tx, "select @@wait_timeout as idle, @@innodb_lock_wait_timeout as wait");

      expect((await transact(timeouts)).value).toEqual(await timeouts(rig.db));
    });
  });

  describe.each([
    ["a key", ["a"]],
    ["two keys", ["a", "b"]],
    ["no key to lock", []],
    ["a plain transaction", undefined],
  ])("watchWrites, with %s,", (_name, keys) => {
    test("tells a callback that wrote from one that did not", async () => {
      const wrote = async (callback) => (await transact(callback, { keys, watch: true })).wrote;
      const insert = "insert into sales values ('jam')";
      // Prisma prepares every statement, and MySQL cannot prepare a savepoint.
      const inSavepoint = (...texts) =>
        rig.stack.name === "Prisma on MySQL"
          ? inTurn(...texts)
          : inTurn("savepoint own", ...texts, "release savepoint own");

      expect({
        insert: await wrote(sell),
        nothing: await wrote(() => 1),
        select: await wrote(inTurn("select item from sales")),
        inSavepoint: await wrote(inSavepoint(insert)),
        emptySavepoint: await wrote(inSavepoint()),
        delete: await wrote(inTurn("delete from sales")),
        unwatched: (await transact(sell, { keys })).wrote,
      }).toEqual({
        insert: true,
        nothing: false,
        select: false,
        inSavepoint: true,
        emptySavepoint: false,
        delete: true,
        unwatched: undefined,
      });
    });
  });

  test("watchWrites does not count the writes of a call that runs beside it", async () => {
    const calls = [sell, () => 1, sell].map((callback, key) =>
      transact(callback, { keys: [`${key}`], watch: true }),
    );

    expect((await Promise.all(calls)).map(({ wrote }) => wrote)).toEqual([true, false, true]);
  });

  test("noWait takes a key that is free", async () => {
    await transact(sell, { keys: ["a"], noWait: true });

    expect(await rig.claims()).toMatchObject([{ digest: "a", fingerprint: "f", result: null }]);
  });

  test("attempts are listed from a place in their order, even if that attempt has ended", async () => {
    const ids = ["b", "B", "a", "c"];
    for (const [index, id] of ids.entries())
      await rig.exec("insert into dedupe_steps values (?, '{}', ?)", [id, 1_700_000_000_000 + (index >> 1)]);
    const database = databaseOf(rig.ledger);
    const all = await database.attempts(0, 10);
    const listed = [];
    for (let [next] = await database.attempts(0, 1); next; [next] = await database.attempts(0, 1, next)) {
      listed.push(next.id);
      if (listed.length === 1) await rig.exec("delete from dedupe_steps where id = ?", [next.id]);
    }

    expect([listed, listed.length]).toEqual([all.map(({ id }) => id), 4]);
  });

  test.runIf(dialect === "mysql")("noWait does not queue for a locked key", async () => {
    const holder = await rig.pause((wait) => transact(wait, { keys: ["a"] }));
    const error = await transact(sell, { keys: ["0", "a"], noWait: true }).catch((error) => error);
    await holder.end();

    expect([errorKind(error), error.message]).toEqual(["locked", expect.stringContaining("NOWAIT is set")]);
  });

  test.skipIf(dialect === "sqlite").for(["to everyone", "to writers"])(
    "noWait gives up on a table that is locked %s",
    async (to) => {
      const [lock, unlock] = onPostgres
        ? [
            `begin; lock dedupe_claims in ${to === "to writers" ? "share" : "access exclusive"} mode`,
            "rollback",
          ]
        : [`lock tables dedupe_claims ${to === "to writers" ? "read" : "write"}`, "unlock tables"];
      await rig.exec(lock);
      const kind = await transact(sell, { keys: ["a"], noWait: true }).catch(errorKind);
      const plain = await transact(() => "plain");
      await rig.exec(unlock);

      expect([kind, plain.value, await rig.sales()]).toEqual(["tableLocked", "plain", []]);
    },
  );

  test("a key that is locked and not written has no row afterwards", async () => {
    await databaseOf(rig.ledger).transaction(["a", "b"], function* (tx) {
      yield* tx.lock(["a", "b"]);
      yield* tx.write([row("b")], 0);
    });

    expect(await rig.exec("select digest from dedupe_claims")).toEqual([{ digest: "b" }]);
  });

  if (!onPostgres) return;

  test.for([
    ["is new", ["a"], false],
    ["has a row", ["a"], true],
    ["is the second of two", ["0", "a"], false],
  ])("lock does not queue for a locked key that %s", async ([_name, keys, hasRow]) => {
    if (hasRow) await transact(() => 1, { keys: ["a"] });
    const holder = await rig.pause((wait) => transact(wait, { keys: ["a"] }));
    const errors = [];
    for (const noWait of [true, false])
      errors.push(await transact(sell, { keys, noWait }).catch((error) => error));
    await holder.end();

    // A call that had queued would have PostgreSQL's own error.
    expect(errors).toMatchObject(Array(2).fill({ code: KEY_LOCKED }));
    expect(await rig.sales()).toEqual([]);
  });

  test.for([false, true])(
    "the callback has its own lock timeout, on a new key and an old one (noWait: %s)",
    async (noWait) => {
      const timeout = async () => (await transact(setting("lock_timeout"), { keys: ["a"], noWait })).value;

      expect([await timeout(), await timeout()]).toEqual(["0", "0"]);
    },
  );
}
