import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { KeyMaker } from "../../src/dedupe/identity/keys.js";
import { looseText, memoryStore } from "../../src/dedupe/index.js";
import { readRules } from "../../src/dedupe/schema/apply.js";
import { guarded } from "./harness.js";

const SEEDED = { seed: 20261225, numRuns: 3000 };

function makersOf(sdl) {
  const rules = readRules(guarded(sdl).schema, { store: memoryStore(), caller: () => "" });
  return rules.map((rule) => {
    const maker = new KeyMaker(rule, {});
    return (args) => {
      const request = { args, caller: "ann", sentKey: rule.idempotencyKey && args.key };
      return maker.keySet(request, maker.keys(request));
    };
  });
}

// Few and confusable, so that equal and nearly equal values are drawn often.
const text = fc.constantFrom(
  "",
  "1",
  "a",
  "null",
  '"',
  '","',
  ",",
  " b=",
  "\ud800",
  "\ud801",
  "\ufffd",
  "1n",
  "x".repeat(300),
  "x".repeat(301),
);
const scalar = fc.oneof(text, fc.constantFrom(1, 1n, 1.5, true, Infinity, new Date(1), new Date(2)));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.array(fc.option(tie("value")), { maxLength: 2 }),
    fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

function reordered(item) {
  if (Array.isArray(item)) return item.map(reordered);
  if (item?.constructor !== Object) return item;
  const members = Object.entries(item).map(([name, member]) => [name, reordered(member)]);
  return Object.assign(Object.create(null), Object.fromEntries(members.reverse()));
}

describe.each(["@dedupe", '@dedupe(keys: ["b, a"])'])("under %s", (directive) => {
  const sdl = `type Mutation { put(a: Json, b: Json): Json ${directive} }`;
  const args = fc.record({ a: value, b: value }, { noNullPrototype: true });

  test("equal arguments give equal keys, whatever their field order", () => {
    const [keysOf] = makersOf(sdl);
    fc.assert(
      fc.property(args, (one) => void expect(keysOf(reordered(one)).digests).toEqual(keysOf(one).digests)),
      SEEDED,
    );
  });

  test("different arguments never share a key", () => {
    const [keysOf] = makersOf(sdl);
    const seen = new Map();
    for (const one of fc.sample(args, { ...SEEDED, numRuns: 30_000 })) {
      const [digest] = keysOf(one).digests;
      if (!isDeepStrictEqual(seen.get(digest) ?? one, one)) expect(one).toStrictEqual(seen.get(digest));
      seen.set(digest, one);
    }
    expect(seen.size).toBeGreaterThan(10_000);
  });
});

test.each([
  ['keys: ["name,age", "age,sex"]', 'keys: ["age, name"]', true],
  ['keys: ["name,age", "age,sex"]', 'keys: ["name,age", "name"]', false],
  ['keys: ["name,seats[]"]', 'keys: ["seats[],name"]', true],
  ['keys: ["users[].name,age"]', 'keys: ["name,age"]', true],
  ['keys: ["users[].name"]', 'keys: ["name"]', false],
  ['keys: ["name,age"], idempotencyKey: "key"', 'keys: ["name,age"]', false],
])("calls that share a key share a hash tag, in a group of %s and %s", (first, second, spreads) => {
  const field = (args) =>
    `(name: String, age: Int, sex: String, seats: [Int], users: [User], key: ID): Json @dedupe(${args}, group: "g", match: LOOSE)`;
  const makers = makersOf(
    `input User { name: String }  type Mutation { a${field(first)}  b${field(second)} }`,
  );
  const name = fc.constantFrom("Ann", " ann", "{Bob}", null, undefined);
  const number = fc.constantFrom(1, 2, null);
  const args = fc.record({
    name,
    age: number,
    sex: name,
    seats: fc.array(number),
    users: fc.array(fc.record({ name })),
    key: fc.constantFrom("1", undefined),
  });
  const tags = new Map();
  for (const [keysOf, one] of fc.sample(fc.tuple(fc.constantFrom(...makers), args), SEEDED)) {
    const keys = keysOf(one);
    for (const digest of keys.digests) {
      expect(keys.shard()).toBe(tags.get(digest) ?? keys.shard());
      tags.set(digest, keys.shard());
    }
  }
  expect(new Set(tags.values()).size > 1).toBe(spreads);
});

describe("which calls collide", () => {
  const INPUTS = "input User { email: String  zip: Int }  input Form { email: String  user: User }";
  const ARGS = "(a: Json, b: Json, n: Int = 5, ids: [Int], users: [User], input: Form, constructor: Int)";

  test.each([
    ['keys: ["a,b"]', "a: 1", "a: 1, b: null", true],
    ['keys: ["a,b"]', "a: 1", "b: 1", false],
    ['keys: ["a", "b"]', "a: 1", "b: 1", false],
    ['keys: ["a", "b"]', "a: 1", "a: 2", false],
    ['keys: ["constructor"]', "a: 1", "a: 1", false],
    ['keys: ["n"]', "a: 1", "n: 5", true],
    ['keys: ["ids"]', "ids: [1, 2]", "ids: [2, 1]", false],
    ['keys: ["a,ids[]"]', "a: 1, ids: [1, 2, 2]", "a: 1, ids: [3, 2]", true],
    ['keys: ["a,ids[]"]', "a: 1, ids: [1, 2]", "a: 2, ids: [1, 2]", false],
    ['keys: ["ids[]"]', "ids: []", "ids: []", false],
    [
      'keys: ["users[].email, users[].zip"]',
      'users: [{ email: "a", zip: 1 }, { email: "b", zip: 2 }]',
      'users: [{ email: "a", zip: 2 }]',
      false,
    ],
    ['keys: ["users[].email"]', 'users: [null, { email: "a" }]', 'users: [{ email: "a", zip: 2 }]', true],
    ['keys: ["email"]', 'input: { email: "a" }', 'a: 1, input: { email: "a" }', true],
    ['keys: ["user.zip"]', "input: { user: { zip: 1 } }", "input: { user: { zip: 2 } }", false],
    ['keys: ["input"]', "input: { user: { zip: 1 } }", "input: { email: null, user: { zip: 1 } }", true],
    ["keys: []", "a: 1", "a: 2", true],
    ['keys: ["a"]', 'a: "Ann"', 'a: "ann"', false],
    ['keys: ["a"], match: LOOSE', 'a: ["Ann  Straße"]', 'a: [" ＡＮＮ\\tSTRASSE "]', true],
  ])("@dedupe(%s): (%s) and (%s): %s", async (directive, first, second, collide) => {
    const { call } = guarded(`${INPUTS} type Mutation { put${ARGS}: Json @dedupe(${directive}) }`);
    expect([await call(`put(${first})`), await call(`put(${second})`)]).toEqual([
      1,
      collide ? "DUPLICATE" : 2,
    ]);
  });

  test("fields share keys only in a group, and callers only in GLOBAL scope", async () => {
    const { call } = guarded(`${INPUTS} type Mutation {
      create(email: String): Json @dedupe(keys: ["email"], group: "people")
      register(input: Form): Json @dedupe(keys: ["email"], group: "people")
      bulk(users: [User]): Json @dedupe(keys: ["users[].email"], group: "people")
      invite(email: String): Json @dedupe(keys: ["email"], scope: CALLER)
    }`);
    await call('create(email: "a")');
    expect(await call('register(input: { email: "a" })', { caller: "bob" })).toBe("DUPLICATE");
    expect(await call('bulk(users: [{ email: "b" }, { email: "a" }])')).toBe("DUPLICATE");
    expect([await call('invite(email: "a")'), await call('invite(email: "a")', { caller: "bob" })]).toEqual([
      2, 3,
    ]);
  });

  test("a call takes up to 1,000 keys", async () => {
    const { call } = guarded('type Mutation { put(ids: [Int]): Json @dedupe(keys: ["ids[]"]) }');
    const put = (count) => call(`put(ids: [${[...Array(count).keys()]}])`);
    expect([await put(1001), await put(1000)]).toEqual(["BAD_USER_INPUT", 1]);
  });

  test.each([
    [Promise.resolve(), "an instance of Promise"],
    [{ at: new Date(Number.NaN) }, "an invalid Date"],
    [[() => {}], "a function"],
  ])("%o has no faithful encoding, and is refused", async (file, kind) => {
    const { execute } = guarded("type Mutation { put(file: Json): Json @dedupe }");
    const { errors } = await execute("mutation ($file: Json) { put(file: $file) }", {}, { file });
    expect(errors).toMatchObject([
      {
        message: `Argument "file" holds ${kind}, which @dedupe cannot compare.`,
        extensions: { code: "BAD_USER_INPUT" },
      },
    ]);
  });
});

test("looseText folds width, case and white space", () => {
  expect(looseText("\ufeff Ｍａße\u00a0\r\n ÉA ")).toBe("masse éa");
});
