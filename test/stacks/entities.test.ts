// The `classes` option with real ORM values, replayed by the store and by the ledger.
import { Decimal } from "@prisma/client/runtime/client";
import Database from "better-sqlite3";
import { ObjectId } from "bson";
import { generateSQLiteDrizzleJson, generateSQLiteMigration } from "drizzle-kit/api";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { DataSource, EntitySchema } from "typeorm";
import { expect, onTestFinished, test } from "vitest";
import { sqliteDedupeClaims, sqliteLedger } from "../../src/dedupe/drizzle.js";
import { guarded } from "../library/harness.js";

const SDL = `
type Line { sku: String  order: Order }
type Order { id: Int  summary: String  lines: [Line] }
type Mutation {
  row: Json @dedupe(onDuplicate: REPLAY)
  order: Order @dedupe(onDuplicate: REPLAY)
}`;

const asText = (type) => ({ type, encode: String, decode: (text) => new type(text) });

test.each([
  ["bare", { Decimal, ObjectId }],
  ["in the long form", { Decimal: asText(Decimal), ObjectId: asText(ObjectId) }],
])("Prisma's Decimal and Mongo's ObjectId replay, listed %s", async (_, classes) => {
  const row = { _id: new ObjectId(), total: new Decimal("12345678901234567890.12") };
  const { call, events } = guarded(SDL, { classes, resolve: () => row });
  await call("row");
  const { _id, total } = await call("row");
  expect(total).not.toBe(row.total);
  expect([total.toFixed(), total.minus(row.total).isZero()]).toEqual(["12345678901234567890.12", true]);
  expect([_id instanceof ObjectId, _id.toHexString()]).toEqual([true, row._id.toHexString()]);
  expect(events("warning")).toEqual([]);
});

test.each([
  ["Decimal", new Decimal(1)],
  ["ObjectId", new ObjectId()],
])("a %s that is not listed is named, with the option", async (name, value) => {
  const { call, events } = guarded(SDL, { resolve: () => ({ value }) });
  await call("row");
  expect(await call("row")).toBe("DUPLICATE");
  expect(events("warning")[0].message).toMatch(new RegExp(`${name}.*classes`));
});

class Line {}
class Order {
  summary() {
    return `${this.lines.length} line`;
  }
}

const id = { type: Number, primary: true, generated: true };
const entities = (lazy) => [
  new EntitySchema({
    name: "Order",
    target: Order,
    columns: { id },
    relations: { lines: { type: "one-to-many", target: "Line", inverseSide: "order", cascade: true, lazy } },
  }),
  new EntitySchema({
    name: "Line",
    target: Line,
    columns: { id, sku: { type: String } },
    relations: { order: { type: "many-to-one", target: "Order", inverseSide: "lines" } },
  }),
];

async function openTypeorm({ lazy }) {
  const source = await new DataSource({
    type: "better-sqlite3",
    database: ":memory:",
    synchronize: true,
    entities: entities(lazy),
  }).initialize();
  onTestFinished(() => source.destroy());
  return source.manager;
}

test("a TypeORM entity replays with its methods and its relations in both directions", async () => {
  const manager = await openTypeorm({ lazy: false });
  function resolve() {
    const order = manager.create(Order, { lines: [{ sku: "tea" }] });
    order.lines[0].order = order;
    return manager.save(order);
  }
  const { call } = guarded(SDL, { classes: { Order, Line }, resolve });
  const field = "order { id summary lines { sku order { summary } } }";
  const expected = { id: 1, summary: "1 line", lines: [{ sku: "tea", order: { summary: "1 line" } }] };
  expect([await call(field), await call(field), await manager.count(Order)]).toEqual([expected, expected, 1]);
});

test("a TypeORM entity with a lazy relation replays only through a codec", async () => {
  const manager = await openTypeorm({ lazy: true });
  const resolve = () => manager.save(manager.create(Order, { lines: [{ sku: "tea" }] }));
  const field = "order { lines { sku } }";
  const expected = { lines: [{ sku: "tea" }] };

  const listed = guarded(SDL, { classes: { Order, Line }, resolve });
  expect([await listed.call(field), await listed.call(field)]).toEqual([expected, "DUPLICATE"]);
  expect(listed.events("warning")).not.toEqual([]);

  const codec = { encode: ({ id }) => id, decode: (id) => manager.findOneBy(Order, { id }) };
  const { call } = guarded(SDL, { codec, resolve });
  expect([await call(field), await call(field), await manager.count(Order)]).toEqual([expected, expected, 2]);
});

test("the ledger replays a listed class, and gives DUPLICATE where the name is unknown", async () => {
  const db = drizzle(new Database(":memory:"));
  const [empty, migrated] = await Promise.all(
    [{}, { sqliteDedupeClaims }].map((tables) => generateSQLiteDrizzleJson(tables)),
  );
  for (const statement of await generateSQLiteMigration(empty, migrated)) db.run(statement);
  const ledger = sqliteLedger(db);
  let writes = 0;
  const resolve = (_, info) => ledger.once(info, () => ({ total: new Decimal(++writes) }));
  // Each has a store of its own, so only the ledger knows of the first call.
  const start = (classes) => guarded(SDL, { ledger, classes, resolve });
  await start({ Decimal }).call("row");
  expect((await start({ Decimal }).call("row")).total.plus(1).toFixed()).toBe("2");
  const stranger = start({});
  expect([await stranger.call("row"), writes]).toEqual(["DUPLICATE", 1]);
  expect(stranger.events("rejected")).toMatchObject([{ source: "ledger" }]);
});
