// The ledger's timeouts and its sweep, on every stack. The waits take seconds, so the tests run side by side.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { IDLE_TIMEOUT_MS } from "../../../src/dedupe/ledger/database.js";
import { databaseOf } from "../../../src/dedupe/ledger/ledger.js";
import { PG } from "../../ledger/stack.js";
import { pay, payments, TIMEOUT } from "../../ledger/suite/provider.js";
import { fail, loadFirst, ownRig, type Rig, unavailable } from "../../ledger/suite/rig.js";
import { GRACE_MS } from "../../ledger/suite/rows.js";
import { until } from "../../support/until.js";
import { ALL_STACKS, KNEX_MYSQL, PRISMA_MYSQL, PRISMA_POSTGRES, PRISMA_SQLITE } from "./stacks.js";

const TEA = 'replay(item: "tea")';

/** Values of the user's own, which differ from both the server's and the ledger's. */
const OWN_SETTINGS = {
  postgres: {
    set: "select set_config('lock_timeout', '77s', false), set_config('idle_in_transaction_session_timeout', '88s', false)",
    read: `select pg_backend_pid()::text as id, current_setting('lock_timeout') as lock_wait,
      current_setting('idle_in_transaction_session_timeout') as idle`,
  },
  mysql: {
    set: "set innodb_lock_wait_timeout = 77, wait_timeout = 88",
    read: `select concat(connection_id()) as id, concat(@@innodb_lock_wait_timeout) as lock_wait,
      concat(@@wait_timeout) as idle, concat(@@autocommit) as autocommit,
      concat(@@transaction_read_only) as read_only`,
  },
};

/** On a pool of one connection. Gives a function that reads its settings. */
async function customise(rig: Rig) {
  const { set, read } = OWN_SETTINGS[rig.stack.dialect];
  await rig.raw(rig.db, set);
  return async (tx = rig.db) => ({ ...(await rig.raw(tx, read))[0] });
}

loadFirst(ALL_STACKS);

for (const stack of ALL_STACKS) {
  describe(`on ${stack.name}`, { concurrent: true, skip: unavailable(stack) }, () => {
    test("the sweep deletes every row past its grace, no other, and warns once while it fails", async (t) => {
      const rig = await ownRig(t, stack);
      const { call, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);
      const held = (await rig.claims()).map(({ digest }) => digest);
      const now = Date.now();
      const due = Array.from({ length: 1100 }, (_, index) => `('due ${index}', '', null, 1, ${now - 1})`);
      await rig.exec("alter table dedupe_claims rename to away");
      await rig.exec(`insert into away values ${due}, ('grace', '', null, 1, ${now + GRACE_MS}),
        ('live', '', null, ${now + GRACE_MS}, ${now + 2 * GRACE_MS}), ('permanent', '', null, null, null)`);
      const server = rig.server();
      await until(() => server.warnings().length > 0);
      await rig.exec("alter table away rename to dedupe_claims");
      await until(
        async () =>
          (await rig.exec("select 1 from dedupe_claims where digest like 'due %' limit 1")).length === 0,
      );

      const left = (await rig.claims()).map(({ digest }) => digest);
      expect(left.sort()).toEqual(["grace", "live", "permanent", ...held].sort());
      expect([server.warnings(), (await unfinished()).length]).toEqual([["LEDGER_SWEEP_FAILED"], 1]);
    });

    if (stack.dialect === "sqlite") return;

    test("no outcome leaves a setting of the ledger on the connection", async (t) => {
      const rig = await ownRig(t, stack, { connections: 1 });
      const settings = await customise(rig);
      const own = await settings();
      const outcomes = [
        () => rig.call(TEA, { finish: () => fail() }),
        () => rig.call(TEA, { finish: () => new Error() }),
        () => rig.call(TEA, { finish: (tx) => rig.raw(tx, "select * from absent") }),
        () => rig.call(TEA),
        () => rig.call(TEA),
        () => payments(rig).call(pay()),
        () => rig.server().dedupe.forget("Mutation.replay", { item: "tea" }),
      ];
      for (const outcome of outcomes) {
        await outcome();
        expect(await settings(), `${outcome}`).toEqual(own);
      }
      expect(await rig.call(TEA, { finish: settings })).toMatchObject({ lock_wait: own.lock_wait });

      // A transaction of the test's own holds the row, since one of the ledger's would be ended.
      await rig.exec("begin");
      await rig.exec("update dedupe_claims set fingerprint = 'held', expires_at = 1");
      const { extensions } = await rig.server().error('replay(item: "tea", note: "other")');
      await rig.exec("rollback");
      expect(extensions).toMatchObject({ code: "DUPLICATE_IN_PROGRESS", retryable: true, key: ["item"] });
      expect(await settings()).toEqual(own);
    });

    if (stack.endsIdleTransactions) {
      test("a callback that waits too long is not acknowledged, and the pool recovers", async (t) => {
        const rig = await ownRig(t, stack, { connections: 1 });
        const { read } = OWN_SETTINGS[stack.dialect];
        const settings = async () => ({ ...(await rig.raw(rig.db, read))[0], id: undefined });
        const before = await settings();
        const held = await rig.holdOpen(TEA);
        // Waits for the row, and so for the end of that transaction.
        await rig.exec("begin");
        await rig.exec(
          stack.dialect === "mysql" ? "select * from dedupe_claims for update" : "lock dedupe_claims",
        );
        await rig.exec("rollback");

        expect(await held.end("too late")).toMatch(/was idle for too long/);
        expect(await settings()).toEqual(before);
        expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #2", ["tea"]]);
      });
    }
  });
}

// Each of these has its own way to end a transaction.
for (const stack of [PG, KNEX_MYSQL, PRISMA_POSTGRES, PRISMA_MYSQL, PRISMA_SQLITE]) {
  test.concurrent.skipIf(unavailable(stack))(
    `on ${stack.name}, a plain transaction and one with neverEnds outlast every idle limit`,
    async (t) => {
      async function idleThenSell(keys: string[], neverEnds: boolean) {
        const rig = await ownRig(t, stack, { connections: 1 });
        function* body(tx) {
          if (keys.length > 0) yield* tx.lock(keys);
          yield* tx.beforeCallback(false);
          yield* tx.run((own) => sleep(IDLE_TIMEOUT_MS + 1200).then(() => rig.insert(own, "tea")));
          yield* tx.afterCallback();
        }
        await databaseOf(rig.ledger).transaction(keys, body, { info: {}, neverEnds });
        return rig.sales();
      }

      expect(await Promise.all([idleThenSell([], false), idleThenSell(["key"], true)])).toEqual([
        ["tea"],
        ["tea"],
      ]);
    },
  );
}

describe.skipIf(unavailable(PRISMA_POSTGRES))("a quick callback is retryable", () => {
  test("if its transaction expires while the process stalls after it", async (t) => {
    const rig = await ownRig(t, PG);
    // The callback's own limit takes the place of the ledger's 5 s.
    const finish = (tx) =>
      rig.raw(tx, "set local idle_in_transaction_session_timeout = 500").then(() => "sold");
    function forget() {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
      return [];
    }
    const resolve = ({ item }, info) => rig.sell(info, item, finish, { forget });

    expect([await rig.call(TEA, { resolve }), await rig.sales()]).toEqual(["DEDUPE_UNAVAILABLE", []]);
  });

  test("if a second transaction inside it finds Prisma's pool full", async (t) => {
    const rig = await ownRig(t, PRISMA_POSTGRES, { connections: 1 });
    const finish = () => rig.db.$transaction(() => "never", { maxWait: 500 });

    expect([await rig.call(TEA, { finish }), await rig.sales()]).toEqual(["DEDUPE_UNAVAILABLE", []]);
  });
});
