// Prisma's batches, `$transaction([...])`, which by themselves commit on another connection.
import { describe, expect, test } from "vitest";
import { prismaLedger } from "../../../src/dedupe/sql.js";
import { describeStack, fail, type Rig } from "../../ledger/suite/rig.js";
import { PRISMA_MYSQL, PRISMA_POSTGRES, PRISMA_SQLITE } from "./stacks.js";

const TEA = 'replay(item: "tea")';

function batches(rig: Rig): void {
  const { dialect } = rig.stack;
  const sell = (client, ...items) => items.map((item) => rig.insert(client, item));

  function onceThrough(client, callback, options = {}) {
    const ledger = prismaLedger(client, { dialect, ...options });
    return rig.server({ ledger, resolve: (_args, info) => ledger.once(info, callback) }).call(TEA);
  }

  describe("a batch in the callback", () => {
    test.for(
      Object.entries({
        "of tx": (tx) => tx.$transaction(sell(tx, "jam", "tea")),
        "of tx, with the outer client's queries": (tx) => tx.$transaction(sell(rig.db, "jam", "tea")),
        "of the outer client, with the queries of tx": (tx) => rig.db.$transaction(sell(tx, "jam", "tea")),
        "in a nested transaction": (tx) =>
          tx.$transaction((inner) => inner.$transaction(sell(rig.db, "jam", "tea"))),
        "beside another": async (tx) =>
          (await Promise.all(["jam", "tea"].map((item) => tx.$transaction(sell(tx, item))))).flat(),
      }),
    )("%s commits with the keys, or not at all", async ([, batch]) => {
      expect(await rig.once(TEA, (tx) => batch(tx).then(() => fail()))).toBe("failed");
      expect(await rig.sales()).toEqual([]);

      expect([await rig.once(TEA, batch), await rig.once(TEA, batch)]).toEqual(
        Array(2).fill([{ count: 1 }, { count: 1 }]),
      );
      expect(await rig.sales()).toEqual(["jam", "tea"]);
    });

    test("joins a transaction that the option has opened", async () => {
      const transaction = (body) => rig.db.$transaction(body);
      const callback = (tx) => tx.$transaction(sell(tx, "tea")).then(() => fail());

      expect([await onceThrough(rig.db, callback, { transaction }), await rig.sales()]).toEqual([
        "failed",
        [],
      ]);
    });

    test("that fails in a nested transaction is undone as a whole, and the callback may go on", async () => {
      async function callback(tx) {
        const absent = tx.sale.findFirstOrThrow({ where: { item: "absent" } });
        const { code } = await tx
          .$transaction((inner) => inner.$transaction([...sell(inner, "jam"), absent]))
          .catch((error) => error);
        await rig.insert(tx, "tea");
        return code;
      }

      expect([await rig.once(TEA, callback), await rig.sales()]).toEqual(["P2025", ["tea"]]);
    });

    test("that is under way when the callback fails commits nothing, and frees the keys", async () => {
      let batch: Promise<unknown> | undefined;
      async function callback(tx) {
        batch = tx.$transaction(sell(tx, ...Array(20).fill("late"))).catch(() => {});
        for (const _ of [1, 2, 3]) await rig.insert(tx, "jam");
        fail();
      }

      expect(await rig.once(TEA, callback)).toBe("failed");
      await batch;
      expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #1", ["tea"]]);
    });

    test.for([
      ["the ledger", {}],
      ["the option", { transaction: (body) => rig.db.$transaction(body) }],
    ])(
      "that fails, and undoes writes beside it, fails a transaction that %s has opened",
      async ([, options]) => {
        async function callback(tx) {
          const absent = tx.sale.findFirstOrThrow({ where: { item: "absent" } });
          const batch = tx.$transaction([...sell(tx, "jam", "jam", "jam"), absent]).catch(() => {});
          for (const _ of [1, 2, 3]) await rig.insert(tx, "tea");
          await batch;
          return "sold";
        }

        expect(await onceThrough(rig.db, callback, options)).toMatch(
          "the transaction around it was rolled back",
        );
        expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
      },
    );

    test("of anything but queries is refused before it runs", async () => {
      const callback = (tx) => tx.$transaction([...sell(tx, "tea"), Promise.resolve()]);

      expect(await rig.once(TEA, callback)).toMatch("only Prisma's own queries");
    });
  });

  describe("a client", () => {
    async function $allOperations({ args, query }) {
      return (await rig.db.$transaction([rig.db.$queryRaw`select 'the tenant'`, query(args)]))[1];
    }

    test.for([
      ["every model's queries", { $allModels: { $allOperations } }],
      ["raw queries too", { $allOperations }],
    ])("whose extension batches %s, as for row-level security, is refused", async ([, query]) => {
      const answer = await onceThrough(rig.db.$extends({ query }), (tx) => rig.insert(tx, "tea"));

      expect(answer).toMatch(/^prismaLedger: a client extension .* without that extension/);
      expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
    });

    test("whose extension replaces a method through $parent runs it once", async () => {
      function createMany({ data }) {
        return this.$parent.sale.createMany({ data: { item: `green ${data.item}` } });
      }
      await onceThrough(rig.db.$extends({ model: { sale: { createMany } } }), (tx) => rig.insert(tx, "tea"));

      expect(await rig.sales()).toEqual(["green tea"]);
    });

    test("behind a proxy that picks one for each tenant is picked each time", async () => {
      const [ann, bob] = ["ann", "bob"].map((name) => rig.db.$extends({ client: { $tenant: () => name } }));
      let current = ann;
      const ledger = prismaLedger(new Proxy({}, { get: (_, name) => current[name] }), { dialect });
      const resolve = (_args, info) => ledger.once(info, (tx) => tx.$tenant());
      const { call } = rig.server({ ledger, resolve });
      const first = await call(TEA);
      current = bob;

      expect([first, await call('replay(item: "jam")')]).toEqual(["ann", "bob"]);
    });

    test("behind a proxy with a $transaction of its own keeps that", async () => {
      const $transaction = (body) =>
        rig.db.$transaction((tx) => body(Object.create(tx, { own: { value: 1 } })));
      const client = new Proxy(rig.db, {
        get: (db, name) => (name === "$transaction" ? $transaction : db[name]),
      });

      expect(await onceThrough(client, (tx) => tx.own)).toBe(1);
    });
  });
}

for (const stack of [PRISMA_POSTGRES, PRISMA_MYSQL, PRISMA_SQLITE]) describeStack(stack, batches);
