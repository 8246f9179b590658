// The option `transaction`: the user opens the transaction of `once`.
import { describe, expect, test } from "vitest";
import { knexLedger, kyselyLedger, prismaLedger, typeormLedger } from "../../../src/dedupe/sql.js";
import { pay, payments } from "../../ledger/suite/provider.js";
import { describeStack, fail, type Rig } from "../../ledger/suite/rig.js";
import { stackNamed } from "./stacks.js";

const TEA = 'replay(item: "tea")';

/** For each ORM: its ledger, and how it opens a serializable transaction. */
const ORMS = {
  Prisma: [prismaLedger, (db, body) => db.$transaction(body, { isolationLevel: "Serializable" })],
  TypeORM: [typeormLedger, (db, body) => db.transaction("SERIALIZABLE", body)],
  Kysely: [kyselyLedger, (db, body) => db.transaction().setIsolationLevel("serializable").execute(body)],
  Knex: [knexLedger, (db, body) => db.transaction(body, { isolationLevel: "serializable" })],
};

function suite(rig: Rig, [makeLedger, open]): void {
  const { dialect } = rig.stack;

  function withOption(transaction) {
    const ledger = makeLedger(rig.db, { dialect, transaction });
    const sell = (info, item, finish) =>
      ledger.once(info, (tx) => rig.insert(tx, item).then(() => finish?.(tx) ?? item));
    const resolve = ({ item }, info, { finish }) => sell(info, item, finish);
    return { ...rig, sell, server: (options) => rig.server({ ledger, resolve, ...options }) };
  }

  describe("the option transaction", () => {
    test("opens the transaction of once, with its info, and no other", async () => {
      const opened = [];
      const { call, unfinished } = payments(
        withOption((body, info) => {
          opened.push(info.fieldName);
          return open(rig.db, body);
        }),
      );

      expect([await call(pay()), await unfinished(), opened]).toEqual([["charge 1", "tea"], [], ["pay"]]);
    });

    test("commits the keys with the write, or neither", async () => {
      const own = withOption((body) => open(rig.db, body));
      const failing = withOption((body) => open(rig.db, (tx) => body(tx).then(() => fail("at the end"))));

      expect([await failing.server().call(TEA), await rig.claims()]).toEqual(["at the end", []]);
      expect([await own.server().call(TEA), await own.server().call(TEA)]).toEqual(["tea", "tea"]);
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test.runIf(dialect === "postgres")("gives the callback its isolation level", async () => {
      const finish = async (tx) =>
        (await rig.raw(tx, "select current_setting('transaction_isolation') as level"))[0].level;

      expect(
        await withOption((body) => open(rig.db, body))
          .server()
          .call(TEA, { finish }),
      ).toBe("serializable");
    });

    test.runIf(dialect === "postgres")(
      "is not retryable if it meets a deadlock after a commit that left no key",
      async () => {
        const deadlock = () => rig.raw(rig.db, "do 'begin raise deadlock_detected; end'");
        const { call } = withOption((body) => open(rig.db, body).then(deadlock)).server();

        expect([await call('mutex(item: "tea")'), await rig.sales()]).toEqual([
          expect.stringMatching("may or may not have been saved"),
          ["tea"],
        ]);
      },
    );

    /** A serializable transaction that runs `body`, and whose COMMIT then fails. */
    async function losingCommit(body) {
      await rig.exec(
        "begin isolation level serializable; select from sales; insert into sales values ('jam')",
      );
      return open(rig.db, async (tx) => {
        await rig.raw(tx, "select item from sales");
        await body(tx);
        await rig.exec("commit");
      });
    }

    test.runIf(dialect === "postgres")("is retryable if its COMMIT fails to serialize", async () => {
      expect([await withOption(losingCommit).server().call(TEA), await rig.sales()]).toEqual([
        "DEDUPE_UNAVAILABLE",
        ["jam"],
      ]);
    });

    test.runIf(dialect === "postgres")(
      "is not retryable if another COMMIT fails after one that left no key",
      async () => {
        const audit = () => losingCommit((tx) => rig.insert(tx, "audit"));
        const { call } = withOption((body) => open(rig.db, body).then(audit)).server();

        expect([await call('mutex(item: "tea")'), await rig.sales()]).toEqual([
          expect.stringMatching("may or may not have been saved"),
          ["jam", "tea"],
        ]);
      },
    );

    test("that opens no transaction is told so, before any write", async () => {
      const outside = withOption((body) => body(rig.db.manager ?? rig.db));

      expect(await outside.server().call(TEA)).toMatch(/transaction must call its body with the transaction/);
      expect(
        await withOption(async () => {})
          .server()
          .call(TEA),
      ).toMatch(/transaction must call its body, and/);
      expect(await rig.sales()).toEqual([]);
    });

    test("must be a function", () => {
      expect(() => withOption("serializable")).toThrow(/Ledger: the options must be \{ transaction \}/);
    });
  });
}

for (const [name, orm] of Object.entries(ORMS))
  for (const database of ["PostgreSQL", "MySQL"])
    describeStack(stackNamed(`${name} on ${database}`), (rig) => suite(rig, orm));
