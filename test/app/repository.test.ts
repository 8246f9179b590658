import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../src/app/db/open.js";
import { parseSettings } from "../../src/app/settings.js";
import { nameKeyOf } from "../../src/app/users/unique-keys.js";
import { readRows } from "../support/database.js";
import { ITEM, onEachDialect } from "./harness.js";

const createdAt = new Date("2026-01-02T03:04:05.678Z");
const user = (name, age, sex = "FEMALE") => ({ name, nameKey: nameKeyOf(name), age, sex, createdAt });
const order = (userId, itemCount = 1) => ({ userId, itemCount, totalCents: 900, note: null, createdAt });
const ids = (rows) => rows.map(({ id }) => id);

onEachDialect((newDatabase) => {
  async function open() {
    const env = await newDatabase();
    const database = await openDatabase(parseSettings(env).DATABASE_URL, pino({ level: "silent" }));
    onTestFinished(database.close);
    await database.users.insert(user("Ada", 36));
    return { ...database, url: env.DATABASE_URL };
  }

  test("connections that open an empty database at the same moment migrate it once", async () => {
    const { DATABASE_URL } = parseSettings(await newDatabase());
    const opened = await Promise.all(
      [1, 2, 3, 4].map(() => openDatabase(DATABASE_URL, pino({ level: "silent" }))),
    );
    expect(await Promise.all(opened.map(({ users }) => users.count()))).toEqual([0, 0, 0, 0]);
    for (const { close } of opened) await close();
  });

  test("a user reads back as written", async () => {
    const { users } = await open();
    const written = user(`Robert'); drop table users; -- "😀" \\`, 0, "OTHER");
    expect(await users.insert(written)).toEqual({ id: 2, ...written });
    expect(await users.byIds([2, 99])).toEqual([{ id: 2, ...written }]);
  });

  test("each unique index refuses a user, and can be told from the other", async () => {
    const { users } = await open();
    const sameName = user("ADA", 36, "MALE");
    expect(await users.insert(sameName)).toBeUndefined();
    expect(await users.insert(user("Grace", 36))).toBeUndefined();
    expect(await users.hasMatch(sameName, ["nameKey", "age"])).toBe(true);
    expect(await users.hasMatch(sameName, ["age", "sex"])).toBe(false);
    expect(await users.count()).toBe(1);
  });

  test("the unique indexes are read from the database", async () => {
    const { users } = await open();
    expect(await users.uniqueIndexes()).toEqual([
      ["age", "sex"],
      ["name_key", "age"],
    ]);
  });

  test("an order and its items read back as written, in order", async () => {
    const { orders } = await open();
    const items = ["z", "NULL", '{a,"b"}', "back\\slash", " 😀 "].map((sku, index) => ({
      sku,
      quantity: index + 1,
      unitPriceCents: index,
    }));
    const written = { ...order(1, items.length), note: "it's $1" };
    expect(await orders.insert(written, items)).toEqual({ id: 1, ...written });
    expect(await orders.byIds([1])).toEqual([{ id: 1, ...written }]);
    const summary = { id: 1, ...written, note: undefined, noteBytes: 7 };
    expect(await orders.list({ afterId: 0, limit: 1 })).toEqual([summary]);
    expect(await orders.listOfUsers([1], { afterId: 0, limit: 1 })).toEqual([summary]);
    expect(await orders.itemsOf([1])).toMatchObject(items.map((item) => ({ ...item, orderId: 1 })));
  });

  test("an order for an unknown user, or with an item that cannot be stored, leaves nothing behind", async () => {
    const { orders, url } = await open();
    await expect(orders.insert(order(999_999_999_999_999), [ITEM])).rejects.toMatchObject({
      extensions: { code: "NOT_FOUND" },
    });
    await expect(orders.insert(order(1, 2), [ITEM, { ...ITEM, sku: null }])).rejects.toThrow();
    expect(await orders.count()).toBe(0);
    expect(await readRows(url, "select * from order_items")).toEqual([]);
  });

  test("ranges follow the ids, for all rows and for each user", async () => {
    const { users, orders } = await open();
    await users.insert(user("Grace", 37));
    await users.insert(user("Edith", 38));
    for (const userId of [1, 2, 1, 1, 2, 1]) await orders.insert(order(userId), [ITEM]);
    expect(ids(await users.list({ afterId: 1, limit: 1 }))).toEqual([2]);
    expect(ids(await orders.list({ afterId: 2, limit: 3 }))).toEqual([3, 4, 5]);
    expect(ids(await orders.listOfUsers([2, 1, 1, 3], { afterId: 1, limit: 2 }))).toEqual([2, 3, 4, 5]);
    expect(await orders.listOfUsers([1], { afterId: 0, limit: 1 })).toEqual([
      { id: 1, ...order(1), note: undefined, noteBytes: null },
    ]);
    expect(await orders.countOfUsers([1, 3])).toEqual([{ userId: 1, count: 4 }]);
  });

  test("a look-up takes more ids than a statement can have parameters", async () => {
    const { users } = await open();
    expect(ids(await users.byIds(Array.from({ length: 70_000 }, (_, index) => index)))).toEqual([1]);
  });
});
