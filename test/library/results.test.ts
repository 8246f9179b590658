// What a replay keeps of a result beyond plain data: classes, hidden members and enum values.
import { parse } from "devalue";
import { transform } from "esbuild";
import { describe, expect, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { deserialized, serialized } from "../../src/dedupe/ledger/steps/attempt.js";
import { settingsFrom } from "../../src/dedupe/settings.js";
import { guarded } from "./harness.js";

const SDL = `
enum Size { SMALL LARGE }
type Box { id: Int  size: Size  sizes: [Size]  total: Int }
type Mutation {
  order: Json @dedupe(onDuplicate: REPLAY)
  box: Box @dedupe(onDuplicate: REPLAY)
}`;

class Order {
  lines = [];
  get count() {
    return this.lines.length;
  }
}

class Line {
  constructor(order) {
    this.order = order;
    order.lines.push(this);
  }
}

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

const MONEY = { type: Money, encode: (money) => money.cents, decode: (cents) => new Money(cents) };

const hidden = (holder, key, value) => Object.defineProperty(holder, key, { value });

async function replayOf(result, options) {
  const { call, events, runs } = guarded(SDL, { resolve: () => result, ...options });
  await call("order");
  const replay = await call("order");
  expect(runs).toHaveLength(1);
  expect(replay).not.toBe(result);
  return { replay, warnings: events("warning") };
}

const warning = (code, pattern) => [{ code, message: expect.stringMatching(pattern) }];

describe("classes", () => {
  test("a bare class replays as an instance, with its cycles and shared objects", async () => {
    const order = new Order();
    order.byId = new Map([[1, new Line(order)]]);
    new Line(order).at = new Date(5);
    const { replay, warnings } = await replayOf(order, { classes: { Order, Line } });
    expect(replay).toStrictEqual(order);
    expect(replay.count).toBe(2);
    expect(replay.lines[1].order).toBe(replay);
    expect(replay.byId.get(1)).toBe(replay.lines[0]);
    expect(warnings).toEqual([]);
  });

  test("rebuilding runs neither the constructor nor a setter", async () => {
    let runs = 0;
    class Account {
      constructor() {
        runs++;
        Object.defineProperty(this, "password", { value: "hashed", enumerable: true });
      }
      set password(_) {
        runs++;
      }
    }
    const { replay } = await replayOf(new Account(), { classes: { Account } });
    expect([Object.entries(replay), runs]).toEqual([[["password", "hashed"]], 1]);
  });

  test.each([0, 250, undefined])("the long form keeps the private state %s", async (cents) => {
    const order = Object.assign(new Order(), { total: new Money(cents) });
    const { replay } = await replayOf(order, { classes: { Order, Money: MONEY } });
    expect(replay.total).toBeInstanceOf(Money);
    expect(replay.total.cents).toBe(cents);
  });

  test("what a codec encodes may hold listed classes", async () => {
    const codec = { encode: ({ total }) => total, decode: (total) => ({ cents: total.cents }) };
    const { replay } = await replayOf({ total: new Money(5) }, { codec, classes: { Money: MONEY } });
    expect(replay).toEqual({ cents: 5 });
  });

  test("a class that is not listed, even a subclass of one, is named with the option", async () => {
    class RushOrder extends Order {}
    const { replay, warnings } = await replayOf({ order: new RushOrder() }, { classes: { Order } });
    expect(replay).toBe("DUPLICATE");
    expect(warnings).toMatchObject(warning("RESULT_NOT_STORED", /RushOrder.*classes option/));
  });

  test.each([
    ["leads back to its instance", { encode: (money) => ({ money }) }, /leads back/],
    ["is async", { encode: () => Promise.reject(new Error("late")) }, /promise/],
    ["cannot be decoded", { decode: () => JSON.parse("{") }, /JSON/],
  ])("a long form that %s warns at the first call", async (_, broken, reason) => {
    const { replay, warnings } = await replayOf(new Money(1), {
      classes: { Money: { ...MONEY, ...broken } },
    });
    expect(replay).toBe("DUPLICATE");
    expect(warnings).toMatchObject(warning("RESULT_NOT_STORED", reason));
  });

  test.each([
    ["is gone", {}],
    ["has changed its form", { Order: { type: Order, encode: () => 1, decode: () => new Order() } }],
  ])("a stored name that %s gives DUPLICATE, and a warning", async (_, classes) => {
    const shared = { store: memoryStore(), resolve: () => new Order() };
    await guarded(SDL, { ...shared, classes: { Order } }).call("order");
    const { call, events } = guarded(SDL, { ...shared, classes });
    expect(await call("order")).toBe("DUPLICATE");
    expect(events("warning")).toMatchObject(warning("RESULT_NOT_REPLAYED", /Order/));
  });

  test("the stored name is the option's, so a class can be renamed", async () => {
    class Purchase {}
    const shared = { store: memoryStore(), resolve: () => new Order() };
    await guarded(SDL, { ...shared, classes: { Date: Order } }).call("order");
    expect(await guarded(SDL, { ...shared, classes: { Date: Purchase } }).call("order")).toBeInstanceOf(
      Purchase,
    );
  });

  function Compiled() {
    // @ts-expect-error What TypeScript writes for `this.#id = 1` when its target is older than ES2022.
    __classPrivateFieldSet(this, _id, 1, "f");
  }

  test.each([
    [{ Money }, /classes.Money has #private.*encode, decode/],
    [{ Tip: class extends Money {} }, /classes.Tip has #private/],
    [{ Compiled }, /classes.Compiled has #private/],
    [{ Zoned: class extends Date {} }, /built-in Date/],
    [{ Order: undefined }, /classes.Order must be a class/],
    [{ Money: { type: Money, encode: String } }, /classes.Money must be a class/],
    [[Order], /by name/],
    [Order, /by name/],
  ])("%o is refused at start", (classes, message) => {
    expect(() => createDedupe({ store: memoryStore(), classes })).toThrow(message);
  });

  test("minifying hides #private members only where it also compiles them away", async () => {
    const source = "export class Money { #cents = 5; get cents() { return this.#cents; } }";
    const minified = async (target) => {
      const { code } = await transform(source, { minify: true, target });
      return import(`data:text/javascript,${encodeURIComponent(code)}`);
    };
    const { Money: modern } = await minified("es2022");
    expect(() => createDedupe({ store: memoryStore(), classes: { modern } })).toThrow(/has #private/);
    const { Money: older } = await minified("es2020");
    const { replay } = await replayOf(new older(), { classes: { older } });
    expect(() => replay.cents).toThrow(TypeError);
  });

  test("static private members, and an Error as the base, need no long form", async () => {
    class SoldOut extends Error {
      static #count = 0;
      static next() {
        // biome-ignore lint/complexity/noThisInStatic: the check must tell this from an instance's member.
        return ++this.#count;
      }
    }
    const { replay, warnings } = await replayOf(
      { problem: new SoldOut("None left") },
      { classes: { SoldOut } },
    );
    expect(replay.problem).toBeInstanceOf(SoldOut);
    expect([replay.problem.message, warnings]).toEqual(["None left", []]);
  });
});

describe("members that are not plain", () => {
  test("those that are not enumerable or have a registered symbol are kept as they were", async () => {
    const result = hidden({ id: 1, [Symbol.for("kind")]: "box" }, "total", 5);
    result.rows = Object.assign([1, 2], { count: 9 });
    result.tags = hidden(new Set(["a"]), "owner", result);
    result.bare = hidden(Object.create(null), Symbol.for("at"), new Date(5));
    const { replay, warnings } = await replayOf(result);
    expect(replay).toStrictEqual(result);
    expect(Object.keys(replay)).not.toContain("total");
    expect([replay.total, replay.rows.count, replay.bare[Symbol.for("at")]]).toEqual([5, 9, new Date(5)]);
    expect(replay.tags.owner).toBe(replay);
    expect(warnings).toEqual([]);
  });

  test.each([
    ["client", (box) => hidden(box, "client", { socket: new Order() })],
    ["Symbol\\(secret\\)", (box) => hidden(box, Symbol("secret"), 1)],
    ["lazy", (box) => Object.defineProperty(box, "lazy", { get: () => expect.unreachable() })],
  ])("the hidden %s, which cannot be kept, is named, and the rest replays", async (name, add) => {
    const { replay, warnings } = await replayOf(add({ id: 1 }));
    expect({ ...replay }).toStrictEqual({ id: 1 });
    for (const key of Reflect.ownKeys(replay).slice(1)) expect(() => replay[key]).toThrow("was not stored");
    expect(warnings).toMatchObject(warning("MEMBER_NOT_STORED", name));
  });

  test("a resolver that reads such a member in a replay fails, and computes nothing wrong", async () => {
    const resolve = () => Object.defineProperty({ id: 1 }, "discount", { get: () => 2 });
    const { call } = guarded(SDL, {
      resolve,
      resolvers: { Box: { total: ({ discount = 0 }) => 5 - discount } },
    });
    expect(await call("box { total }")).toEqual({ total: 3 });
    expect(await call("box { total }")).toMatch(/discount.*was not stored/);
  });

  test("a replay that selects such a member is refused", async () => {
    const { call } = guarded(SDL, { resolve: () => hidden({ id: 1 }, "total", () => 5) });
    expect(await call("box { total }")).toEqual({ total: 5 });
    expect(await call("box { ... on Box { sum: total } }")).toBe("DUPLICATE");
    expect(await call("box { id total @skip(if: true) }")).toEqual({ id: 1 });
  });

  test.each([
    [{ [Symbol("state")]: 1 }, /Symbol\(state\)/],
    [{ order: { items: () => [] } }, /function at .order.items/],
    [Object.assign(new Order(), { save: () => {} }), /function at Order.save/],
  ])("an enumerable member that cannot be kept is named, and nothing is stored", async (result, name) => {
    const { replay, warnings } = await replayOf(result, { classes: { Order } });
    expect(replay).toBe("DUPLICATE");
    expect(warnings).toMatchObject(warning("RESULT_NOT_STORED", name));
  });
});

test("an enum value that is an object replays by its name, also in another process", async () => {
  const store = memoryStore();
  const start = (sdl, Size) =>
    guarded(sdl, { store, resolvers: { Size }, resolve: () => ({ size: Size.LARGE, sizes: [Size.SMALL] }) });
  const sizes = () => ({ SMALL: new Money(1), LARGE: { litres: 9 } });
  const expected = { size: "LARGE", sizes: ["SMALL"] };
  expect(await start(SDL, sizes()).call("box { size sizes }")).toEqual(expected);
  const other = start(SDL, sizes());
  expect([await other.call("box { size sizes }"), other.runs]).toEqual([expected, []]);
  expect(await start(SDL.replace("LARGE", ""), { SMALL: {} }).call("box { size }")).toBe("DUPLICATE");
});

describe("the stored text", () => {
  const settings = settingsFrom({ store: memoryStore(), classes: { Order, Money: MONEY } });

  test.each([
    [undefined, "-1"],
    [{ id: 1, at: [new Date(0)] }, '[{"id":1,"at":2},1,[3],["Date","1970-01-01T00:00:00.000Z"]]'],
    [Buffer.from("a"), '[["Buffer",1],[2],"YQ=="]'],
  ])("of the plain value %o is devalue's, as in the first release", (value, text) => {
    expect(serialized(value, settings)).toBe(text);
    expect(deserialized(text, settings)).toStrictEqual(value);
  });

  test.each([
    [new Order(), 'c{"value":[["Dedupe",1],[2,3,4,9],"instance","Order",[5],[6,7,8],"lines",0,[],false]}'],
    [new Money(5), 'c{"value":[["Dedupe",1],[2,3,4],"encoded","Money",5]}'],
    [hidden({}, "a", 5), 'c{"value":[["Dedupe",1],[2,3,4,5],"members",{},{},[6],[7,8,9],"a",1,5]}'],
  ])("of %o is an envelope, which the first release cannot take for a result", (value, text) => {
    expect(serialized(value, settings)).toBe(text);
    expect(serialized(deserialized(text, settings), settings)).toBe(text);
    // That release refuses a text with this mark if it has no codec, and otherwise parses the rest.
    expect(() => parse(text.slice(1))).toThrow();
  });
});
