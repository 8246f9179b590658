// What only Prisma has: a timer on each transaction, extensions, and a schema language of its own.
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { prismaLedger } from "../../../src/dedupe/sql.js";
import { codeOf, SECTIONS } from "../../docs/markdown.js";
import { serverOn } from "../../ledger/server.js";
import { pay, payments } from "../../ledger/suite/provider.js";
import { fail, loadFirst, ownRig, unavailable, withoutSweep } from "../../ledger/suite/rig.js";
import { until } from "../../support/until.js";
import { generatedClient } from "./prisma-generate.js";
import { PRISMA_MYSQL, PRISMA_POSTGRES, PRISMA_SQLITE } from "./stacks.js";

const TEA = 'replay(item: "tea")';
const SETTINGS = {
  postgres:
    "select current_setting('lock_timeout') as a, current_setting('idle_in_transaction_session_timeout') as b",
  mysql:
    "select concat(@@innodb_lock_wait_timeout) as a, concat(@@wait_timeout) as b, concat(@@autocommit) as c",
  sqlite: "select * from pragma_busy_timeout",
};

const PRISMA_TIMEOUT_MS = 5000;

/** The types that Prisma gives the models' keys, short texts and long texts. `prisma migrate` needs a download. */
const TYPES = {
  postgres: ["text", "text", "text"],
  mysql: ["varbinary(64)", "varchar(191) collate utf8mb4_unicode_ci", "longtext collate utf8mb4_unicode_ci"],
  sqlite: ["text", "text", "text"],
};
const migrated = (key: string, short: string, long: string): string[] => [
  `create table dedupe_claims (digest ${key} not null primary key, fingerprint ${short} not null,
    result ${long}, expires_at bigint, sweep_at bigint)`,
  `create table dedupe_steps (id ${key} not null primary key, state ${long} not null, started_at bigint not null)`,
];

const STACKS = [PRISMA_POSTGRES, PRISMA_MYSQL, PRISMA_SQLITE];
loadFirst(STACKS);

for (const stack of STACKS) {
  describe(stack.name, { concurrent: true, skip: unavailable(stack) }, () => {
    const outcome = stack.dialect === "mysql" ? "is not cut short by" : "commits nothing after";
    test(`a slow callback ${outcome} Prisma's timer, and leaves the connection as it was`, async (t) => {
      const rig = await ownRig(t, stack, { connections: 1 });
      const settings = () => rig.raw(rig.db, SETTINGS[stack.dialect]);
      const before = await settings();
      // Never idle, so that only Prisma can end the transaction.
      async function finish(tx) {
        const pastTheTimer = performance.now() + PRISMA_TIMEOUT_MS + 500;
        await until(
          async () => {
            await rig.raw(tx, "select 1").catch(() => {});
            return performance.now() > pastTheTimer;
          },
          { intervalMs: 250 },
        );
        return "slow";
      }
      const [answer, sales] =
        stack.dialect === "mysql" ? [/^slow$/, ["tea"]] : [/outlasted the ORM's time limit/, []];

      // With no sweep, whose transaction the last write would join on SQLite.
      expect(await rig.server({ ledger: withoutSweep(rig.ledger) }).call(TEA, { finish })).toMatch(answer);
      expect(await settings()).toEqual(before);
      await rig.insert(rig.db, "outside");
      expect(await rig.sales()).toEqual(["outside", ...sales]);
    });

    test("works on the tables of the manual's models", async (t) => {
      const [models, forMysql] = codeOf(
        SECTIONS.find(({ id }) => id === "docs/guides/ledger.md#prisma"),
        "prisma",
      );
      const fields = stack.dialect === "mysql" ? forMysql.trim().split("\n") : [];
      const withField = (text: string, field: string) =>
        text.replace(new RegExp(`^  ${field.split(" ")[0]} .*`, "m"), field);
      expect(existsSync(await generatedClient(stack.dialect, fields.reduce(withField, models)))).toBe(true);
      const rig = await ownRig(t, stack, { tables: migrated(...TYPES[stack.dialect]) });
      const { call } = payments(rig);
      const charge = () => "😀".repeat(1000);

      expect(await call(pay(), { charge, finish: () => fail() })).toBe("failed");
      expect([await call(pay()), await call(pay())]).toEqual(Array(2).fill([charge(), "tea #2"]));
    });

    test("a client with extensions gives the callback its extended tx", async (t) => {
      const rig = await ownRig(t, stack);
      const extended = rig.db.$extends({ model: { sale: { greet: () => "extended" } } });
      const ledger = prismaLedger(extended, { dialect: stack.dialect });
      const resolve = (_args, info) => ledger.once(info, (tx) => tx.sale.greet());

      expect(await rig.server({ ledger, resolve }).call(TEA)).toBe("extended");
    });
  });
}

test("on SQLite, a duplicate does not undo the plain writes that other requests make meanwhile", async (t) => {
  const rig = await ownRig(t, PRISMA_SQLITE);
  await rig.call('reject(item: "tea")');
  const transaction = (body) => rig.db.$transaction((tx) => rig.insert(rig.db, "plain").then(() => body(tx)));
  const ledger = prismaLedger(rig.db, { dialect: "sqlite", transaction });
  const { call } = rig.server({ ledger, resolve: (_args, info) => ledger.once(info, () => "sold") });

  expect([await call('reject(item: "tea")'), await rig.sales()]).toEqual(["DUPLICATE", ["plain", "tea"]]);
  expect(await rig.exec("select digest from dedupe_claims")).toHaveLength(1);
});

test("a mock of Prisma, whose queries give nothing, is an error and no endless loop", async () => {
  const tx = { $queryRawUnsafe: async () => undefined };
  const ledger = prismaLedger(
    { ...tx, $connect() {}, $transaction: (body) => body(tx) },
    { dialect: "postgres" },
  );
  const { call } = serverOn({ ledger, resolve: (_args, info) => ledger.once(info, () => "sold") });

  expect(await call(TEA)).toMatch(/^prismaLedger: .*mock/);
});

test("a deep mock of Prisma, in which every member is another mock, can be given to prismaLedger", () => {
  const deepMock = () => new Proxy(() => {}, { get: deepMock });

  expect(prismaLedger(deepMock(), { dialect: "postgres" })).toHaveProperty("once");
});
