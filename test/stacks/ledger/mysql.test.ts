// On MySQL the ledger loses none of the user's other writes, and commits nothing behind the ORM's back.
import { describe, expect, test } from "vitest";
import { fail, ownRig, type Rig } from "../../ledger/suite/rig.js";
import { deadlocker } from "../../ledger/suite/sql-errors.js";
import { startMysql } from "../../support/mysql.js";
import { missing } from "../../support/programs.js";
import {
  DRIZZLE_MYSQL,
  KNEX_MYSQL,
  KYSELY_MYSQL,
  MIKRO_ORM_MYSQL,
  PRISMA_MYSQL,
  SEQUELIZE_MYSQL,
  TYPEORM_MYSQL,
} from "./stacks.js";

const TEA = 'replay(item: "tea")';

/** The ledger holds these stacks' connections, and changes their settings. */
const HELD = [DRIZZLE_MYSQL, KNEX_MYSQL, KYSELY_MYSQL, TYPEORM_MYSQL];

async function expectPlainWritesToLast(rig: Rig, others: string[] = []): Promise<void> {
  for (let count = 0; count < 5; count++) await rig.raw(rig.db, "insert into sales values ('plain')");
  expect(await rig.sales()).toEqual([...Array(5).fill("plain"), ...others]);
}

describe.skipIf(missing("mysql"))("on MySQL", () => {
  test.for([...HELD, PRISMA_MYSQL, SEQUELIZE_MYSQL, MIKRO_ORM_MYSQL])(
    "$name: a deadlock in the callback is retryable, and later plain writes last",
    async (stack, t) => {
      const rig = await ownRig(t, stack, { connections: 1 });

      const deadlock = await deadlocker(rig, t);

      expect(await rig.call(TEA, { finish: (tx) => deadlock(tx) })).toBe("DEDUPE_UNAVAILABLE");
      await expectPlainWritesToLast(rig);
    },
  );

  test("MikroORM: a deadlock is not retryable once the callback has written after it", async (t) => {
    const rig = await ownRig(t, MIKRO_ORM_MYSQL);
    const deadlock = await deadlocker(rig, t);
    const finish = (tx) => deadlock(tx).finally(() => rig.insert(tx, "audit"));
    const { message, extensions } = await rig.server().error(TEA, { finish });

    expect([message, extensions.retryable]).toEqual([
      expect.stringMatching(/has committed by itself/),
      undefined,
    ]);
    expect([await rig.sales(), await rig.claims()]).toEqual([["audit"], []]);
  });

  test("MikroORM: a lock timeout, which leaves the transaction open, is retryable", async (t) => {
    const rig = await ownRig(t, MIKRO_ORM_MYSQL);
    await rig.exec("create table stock (id int primary key)");
    await rig.exec("begin");
    await rig.exec("insert into stock values (1)");
    const finish = (tx) =>
      rig.raw(tx, "select * from stock for update nowait").finally(() => rig.insert(tx, "audit"));
    const answer = await rig.call(TEA, { finish });
    await rig.exec("rollback");

    expect([answer, await rig.sales()]).toEqual(["DEDUPE_UNAVAILABLE", []]);
  });

  test.for([KNEX_MYSQL, PRISMA_MYSQL, MIKRO_ORM_MYSQL])(
    "$name: a swallowed deadlock is noticed on a key that had a row",
    async (stack, t) => {
      const rig = await ownRig(t, stack);
      await rig.call(TEA);
      await rig.exec("update dedupe_claims set expires_at = 1");
      const deadlock = await deadlocker(rig, t);

      expect(await rig.call(TEA, { finish: (tx) => deadlock(tx).catch(() => "swallowed") })).toMatch(
        /rolled back/,
      );
      expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #3", ["tea", "tea"]]);
      expect(await rig.exec("select digest from dedupe_claims")).toHaveLength(1);
    },
  );

  // By default a client is told that it has affected a row which it has only found.
  test.for([
    ...[...HELD, PRISMA_MYSQL].map((stack) => ({ ...stack, flags: "FOUND_ROWS" })),
    { ...KNEX_MYSQL, flags: "-FOUND_ROWS" },
  ])("$name, with $flags: a key that has a row never passes for a new one", async (stack, t) => {
    const rig = await ownRig(t, stack, { route: (url) => `${url}?flags=${stack.flags}` });
    for (const field of [
      TEA,
      'forever(item: "jam")',
      'seats(item: "box", seats: [1, 2])',
      'book(item: "box", seats: [1, 2])',
    ])
      await rig.call(field);
    const rows = await rig.claims();
    const repeats = [TEA, 'forever(item: "jam")', "seats(seats: [2, 3])", "book(seats: [0, 1])"];

    expect(await Promise.all(repeats.map((field) => rig.call(field)))).toEqual([
      "tea #1",
      ...Array(3).fill("DUPLICATE"),
    ]);
    expect([rig.callbacks(), await rig.claims()]).toEqual([4, rows]);
  });

  test("a callback that swallows a deadlock does not overwrite the duplicate that has committed since", async (t) => {
    const rig = await ownRig(t, KNEX_MYSQL);
    const deadlock = await deadlocker(rig, t);
    const loser = await rig.pause((wait) => rig.call(TEA, { finish: (tx) => deadlock(tx).catch(wait) }));

    expect([await rig.call(TEA), await loser.end("lost"), await rig.call(TEA)]).toEqual([
      "tea #2",
      expect.stringMatching(/rolled back/),
      "tea #2",
    ]);
  });

  test.for(HELD)(
    "$name: a connection whose settings cannot be put back leaves the pool",
    async (stack, t) => {
      const rig = await ownRig(t, stack, { connections: 1 });
      const spoil = (tx) => rig.raw(tx, "set @dedupe_wait = 'no number'");

      expect(await rig.call(TEA, { finish: (tx) => spoil(tx).then(() => fail()) })).toBe("failed");
      expect(await rig.call(TEA, { finish: (tx) => spoil(tx).then(() => "sold") })).toBe("sold");
      await expectPlainWritesToLast(rig, ["tea"]);
    },
  );

  test("Prisma: plain writes last after MySQL has refused to prepare a statement in once", async (t) => {
    // The limit is the whole server's.
    const mysql = await startMysql();
    t.onTestFinished(() => mysql.stop());
    const rig = await ownRig(t, PRISMA_MYSQL, { url: await mysql.createDatabase(), connections: 1 });
    const finish = () => rig.exec("set global max_prepared_stmt_count = 0").then(() => "sold");

    expect(await rig.call(TEA, { finish })).toMatch(/max_prepared_stmt_count/);
    await rig.exec("set global max_prepared_stmt_count = default");
    await expectPlainWritesToLast(rig);
  });

  test("Prisma: a write that waits behind the loser of a deadlock is not sent", async (t) => {
    const rig = await ownRig(t, PRISMA_MYSQL);
    const deadlock = await deadlocker(rig, t);
    const finish = (tx) =>
      deadlock(tx, (text) =>
        Promise.allSettled([
          rig.raw(tx, text),
          new Promise(setImmediate).then(() => rig.insert(tx, "behind")),
        ]),
      );

    expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual([
      expect.stringMatching(/rolled back/),
      [],
    ]);
  });

  test("Prisma: a callback that waits too long loses its keys, and is not acknowledged", async (t) => {
    const rig = await ownRig(t, PRISMA_MYSQL, { connections: 1 });
    const held = await rig.holdOpen(TEA);
    // Waits for the row, and so for the end of that transaction.
    await rig.exec("select * from dedupe_claims for update");

    expect([await held.end("too late"), await rig.call(TEA)]).toEqual([
      expect.stringMatching(/was idle for too long/),
      "tea #2",
    ]);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("MikroORM: a flush that fails after the callback commits no key", async (t) => {
    const rig = await ownRig(t, MIKRO_ORM_MYSQL);
    await rig.exec("alter table sales add check (item <> 'refused')");
    const sell = (item) => rig.once(TEA, (em) => em.create("Sale", { item }).item);

    expect([await sell("refused"), await rig.claims()]).toEqual([expect.stringMatching(/constraint/), []]);
    expect([await sell("tea"), await sell("again"), await rig.sales()]).toEqual(["tea", "tea", ["tea"]]);
  });

  describe("TypeORM:", () => {
    /** Calls `hook` at that event of the transaction that has run a callback. */
    function subscribe(rig: Rig, event: string, hook) {
      rig.db.subscribers.push({
        [event]: ({ queryRunner, manager }) => queryRunner.data.sold && hook(manager),
      });
      return (manager) => {
        manager.queryRunner.data.sold = true;
        return "sold";
      };
    }

    test("a callback that releases its runner lets no other query into its transaction", async (t) => {
      const rig = await ownRig(t, TYPEORM_MYSQL, { connections: 2 });
      async function finish(manager) {
        await manager.queryRunner.release();
        await rig.raw(rig.db, "insert into sales values ('outside')");
        fail();
      }

      expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual(["failed", ["outside"]]);
    });

    test("a subscriber that throws before the commit undoes the write and its keys", async (t) => {
      const rig = await ownRig(t, TYPEORM_MYSQL);
      const finish = subscribe(rig, "beforeTransactionCommit", () => fail("no outbox"));

      expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual(["no outbox", []]);
      expect(await rig.call(TEA)).toBe("tea #2");
    });

    test("what a subscriber writes after the rollback of a failed commit is kept", async (t) => {
      const rig = await ownRig(t, TYPEORM_MYSQL);
      const failing = subscribe(rig, "beforeTransactionCommit", () => Promise.reject(new Error("no outbox")));
      const auditing = subscribe(rig, "afterTransactionRollback", (manager) => rig.insert(manager, "audit"));
      const finish = (manager) => failing(manager) && auditing(manager);

      expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual(["no outbox", ["audit"]]);
    });

    test("what a subscriber writes after the commit is there at once", async (t) => {
      const rig = await ownRig(t, TYPEORM_MYSQL);
      let seen: string[] | undefined;
      const finish = subscribe(rig, "afterTransactionCommit", async (manager) => {
        await rig.insert(manager, "audit");
        seen = await rig.sales();
      });

      expect([await rig.call(TEA, { finish }), seen]).toEqual(["sold", ["audit", "tea"]]);
    });
  });
});
