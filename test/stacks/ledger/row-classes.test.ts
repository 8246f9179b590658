// With no `classes` option, the rows of Prisma and TypeORM replay, also in a process that has stored none.
import { setImmediate as nextTurn } from "node:timers/promises";
import { PrismaBetterSqlite3 } from "@prisma/adapter-better-sqlite3";
import { DataSource, EntitySchema } from "typeorm";
import { describe, expect, onTestFinished, test } from "vitest";
import { memoryStore } from "../../../src/dedupe/index.js";
import { ledgerSql, prismaLedger, typeormLedger } from "../../../src/dedupe/sql.js";
import { guarded } from "../../library/harness.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { generatedClient } from "./prisma-generate.js";

const SDL = `
type Order { id: Int  total: String  label: String  note: String }
type Mutation { order: Order @dedupe(onDuplicate: REPLAY) }`;

describe("a Prisma row with a Decimal", () => {
  async function open() {
    const { PrismaClient, Prisma } = await import(
      await generatedClient(
        "sqlite",
        "model Order {\n id Int @id @default(autoincrement())\n total Decimal\n}",
      )
    );
    const adapter = new PrismaBetterSqlite3({ url: `file:${await newDatabase("sqlite")}` });
    const db = new PrismaClient({ adapter, log: [{ emit: "event", level: "query" }] });
    onTestFinished(() => db.$disconnect());
    for (const statement of [
      ...ledgerSql("sqlite"),
      'create table "Order" (id integer primary key, total decimal)',
    ])
      await db.$executeRawUnsafe(statement);
    const total = ({ total }) => total instanceof Prisma.Decimal && total.plus(1).toFixed(2);
    function start(options = {}) {
      const ledger = prismaLedger(db, { dialect: "sqlite" });
      const resolve = (_, info) => ledger.once(info, (tx) => tx.order.create({ data: { total: "19.99" } }));
      return guarded(SDL, { ledger, resolve, resolvers: { Order: { total } }, ...options });
    }
    return { db, Prisma, start };
  }
  const FIELD = "order { id total }";
  const ORDER = { id: 1, total: "20.99" };

  test("replays from the store and from the ledger", async () => {
    const { db, start } = await open();
    const store = memoryStore();
    const first = start({ store });
    expect([await first.call(FIELD), first.events("warning")]).toEqual([ORDER, []]);
    const [sameStore, emptyStore] = [start({ store }), start()];
    // As before any request, or any answer of a shared store.
    await nextTurn();
    expect([await sameStore.call(FIELD), await emptyStore.call(FIELD)]).toEqual([ORDER, ORDER]);
    expect(await db.order.count()).toBe(1);
  });

  test("is stored under the name that the user has listed, if any", async () => {
    const { db, Prisma, start } = await open();
    const classes = { Money: Prisma.Decimal };
    await start({ classes }).call(FIELD);
    const [{ result }] = await db.$queryRawUnsafe("select result from dedupe_claims");
    expect(result).toContain('"instance","Money"');
    expect(await start({ classes }).call(FIELD)).toEqual(ORDER);
  });

  test("costs no query, and no call of the user's extensions", async () => {
    const { db, Prisma } = await open();
    const seen = [];
    db.$on("query", ({ query }) => seen.push(query));
    const $allOperations = ({ operation, args, query }) => seen.push(operation) && query(args);
    const ledger = prismaLedger(db.$extends({ query: { $allOperations } }).$extends({}), {
      dialect: "sqlite",
    });
    await db.$queryRawUnsafe("select 2");
    expect(seen).toEqual(["select 2"]);

    const { call } = guarded(SDL, { ledger, resolve: () => ({ total: new Prisma.Decimal("1e-30") }) });
    await call("order { total }");
    expect(await call("order { total }")).toEqual({ total: "1e-30" });
  });
});

describe.skipIf(missing("postgres"))("a TypeORM entity", () => {
  class Address {
    get line() {
      return `in ${this.city}`;
    }
  }
  class Order {
    note;
    label() {
      return `${this.id} ${this.address.line}`;
    }
  }
  class Vault {
    #code = 1;
    get id() {
      return this.#code;
    }
  }
  const id = { type: Number, primary: true, generated: true };
  const entities = [
    new EntitySchema({
      name: "Order",
      target: Order,
      columns: { id, note: { type: String, default: "none" }, passwordHash: { type: String } },
      embeddeds: {
        address: {
          schema: new EntitySchema({ name: "Address", target: Address, columns: { city: { type: String } } }),
        },
      },
    }),
    new EntitySchema({ name: "Vault", target: Vault, columns: { key: id } }),
  ];
  const VALUES = { passwordHash: "SECRET", address: { city: "Oslo" } };
  const save = (tx) => tx.save(tx.create(Order, VALUES));

  /** As in most apps, the ledger is made before the data source is initialised. */
  async function start(url, write, options = {}) {
    const source = new DataSource({ type: "postgres", url, entities, synchronize: true });
    const ledger = typeormLedger(source);
    const server = guarded(SDL, { ledger, resolve: (_, info) => ledger.once(info, write), ...options });
    await source.initialize();
    onTestFinished(() => source.destroy());
    for (const statement of ledgerSql("postgres")) await source.query(statement);
    return { ...server, source };
  }

  test("replays with its methods and embedded classes, and without its password", async () => {
    const url = await newDatabase("postgres");
    const first = await start(url, save);
    const expected = { label: "1 in Oslo" };
    expect([await first.call("order { label }"), await first.call("order { label }")]).toEqual([
      expected,
      expected,
    ]);
    expect(await (await start(url, save)).call("order { label }")).toEqual(expected);
    expect([await first.source.manager.count(Order), first.events("warning")]).toEqual([1, []]);
    const [{ result }] = await first.source.query("select result from dedupe_claims");
    expect(result).toContain('"typeorm:order:Order"');
    expect(result).not.toContain("SECRET");
  });

  test("gives no null for a column that was not selected from the database", async () => {
    const write = async (tx) =>
      tx.findOne(Order, { where: { id: (await save(tx)).id }, select: { id: true } });
    const { call } = await start(await newDatabase("postgres"), write);
    expect([await call("order { id }"), await call("order { note }")]).toEqual([{ id: 1 }, "DUPLICATE"]);
  });

  test("leaves a name that the user has listed to the user's class", async () => {
    class Receipt {
      label = "a receipt";
    }
    const url = await newDatabase("postgres");
    const write = async (tx) => (await save(tx)) && new Receipt();
    const options = { classes: { Order: Receipt } };
    await (await start(url, write, options)).call("order { label }");
    expect(await (await start(url, write, options)).call("order { label }")).toEqual({ label: "a receipt" });
  });

  test("with #private members is not rebuilt", async () => {
    const { call, events } = await start(await newDatabase("postgres"), (tx) => tx.save(new Vault()));
    expect([await call("order { id }"), await call("order { id }")]).toEqual([{ id: 1 }, "DUPLICATE"]);
    expect(events("warning")).toMatchObject([{ code: "RESULT_NOT_STORED" }]);
  });
});
