// What the protocol may ask of a `Database` besides its rows: not to wait, a plain transaction, and whether the callback wrote.
import { describe, expect, test } from "vitest";
import { errorKind, withAdvice } from "../../../src/dedupe/ledger/errors.js";
import { databaseOf } from "../../../src/dedupe/ledger/ledger.js";
import { lockWaiters } from "../../support/postgres.js";
import type { Rig } from "./rig.js";

const row = (digest: string, remainingMs = 60_000) => ({ digest, fingerprint: "f", remainingMs });

export function databaseSeams(rig: Rig): void {
  const onPostgres = rig.stack.dialect === "postgres";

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
    return databaseOf(rig.ledger).transaction(keys ?? [], body, { noWait });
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

    test("fails if its callback swallows an error that undid its writes", async () => {
      const statement = onPostgres
        ? "select 1 / 0"
        : "insert or rollback into dedupe_claims (digest) values ('no fingerprint')";
      const swallow = (tx) => {
        try {
          return rig.raw(tx, statement).catch(() => "swallowed");
        } catch {
          return "swallowed";
        }
      };
      const error = await transact((tx) => rig.after(sell(tx), () => swallow(tx))).catch(withAdvice);

      expect(error.message).toMatch(/(PostgreSQL|SQLite) rolled back/);
      expect(await rig.sales()).toEqual([]);
    });

    test.runIf(onPostgres)("has no idle timeout", async () => {
      expect((await transact(setting("idle_in_transaction_session_timeout"))).value).toBe("0");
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

      expect({
        insert: await wrote(sell),
        nothing: await wrote(() => 1),
        select: await wrote(inTurn("select item from sales")),
        inSavepoint: await wrote(inTurn("savepoint own", insert, "release savepoint own")),
        emptySavepoint: await wrote(inTurn("savepoint own", "release savepoint own")),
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

  if (!onPostgres) return;

  test.for([
    ["is new", ["a"], false],
    ["has a row", ["a"], true],
    ["is the second of two", ["0", "a"], false],
  ])("noWait does not queue for a locked key that %s", async ([_name, keys, hasRow]) => {
    if (hasRow) await transact(() => 1, { keys: ["a"] });
    const holder = await rig.pause((wait) => transact(wait, { keys: ["a"] }));
    // This one waits for the whole lock timeout, so it gives up first if the next one does too.
    const patient = transact(() => "waited", { keys: ["a"] });
    await lockWaiters(rig.url, 1);

    expect(await transact(sell, { keys, noWait: true }).catch(errorKind)).toBe("locked");
    await holder.end();
    expect([(await patient).value, await rig.sales()]).toEqual(["waited", []]);
  });

  test.for([false, true])(
    "the callback has its own lock timeout, on a new key and an old one (noWait: %s)",
    async (noWait) => {
      const timeout = async () => (await transact(setting("lock_timeout"), { keys: ["a"], noWait })).value;

      expect([await timeout(), await timeout()]).toEqual(["0", "0"]);
    },
  );
}
