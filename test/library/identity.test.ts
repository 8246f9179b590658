import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { EXACT, encode } from "../../src/dedupe/identity/encoding.js";
import { KeyMaker } from "../../src/dedupe/identity/keys.js";
import { looseText } from "../../src/dedupe/index.js";
import { RuleReader } from "../../src/dedupe/schema/read-rules.js";
import { guarded } from "./harness.js";

const SEEDED = { seed: 20261225, numRuns: 3000 };

function makersOf(sdl) {
  const [{ rules }] = new RuleReader({ caller: () => "" }).read([guarded(sdl).schema], "check");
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
  ['keys: ["name as who", "sex as who"]', 'keys: ["name as who"]', false],
  ['keys: ["name as who"]', 'keys: ["name as who", "sex as who"]', false],
  ['keys: ["name as who, age", "sex as who, age"]', 'keys: ["age, sex as who"]', true],
  ['keys: ["name as a, sex as b", "sex as a, name as b"]', 'keys: ["name as a, sex as b"]', false],
  ['keys: ["sex as name"]', 'keys: ["name"]', true],
  ['keys: ["seats[] as age"]', 'keys: ["age"]', false],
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
    ['keys: ["a as x", "b as x"]', "a: 1, b: 2", "a: 2, b: 3", true],
    ['keys: ["a as x", "b as x"]', "a: 1, b: 2", "a: 3, b: 4", false],
    ['keys: [" a  AS  b ", "b"]', "a: 1", "b: 1", true],
    ['keys: ["a as x, b as y", "b as x, a as y"]', "a: 1, b: 2", "a: 2, b: 1", true],
    ['keys: ["a as x, b as y", "b as x, a as y"]', "a: 1, b: 2", "a: 2, b: 3", false],
    ['keys: ["ids[] as id", "n as id"]', "ids: [1, 2]", "n: 2", true],
    ['ignore: ["b"]', "a: 1, b: 1", "a: 1", true],
    ['ignore: ["b"]', "a: 1, b: 1", "a: 2, b: 1", false],
    ['ignore: ["ids[]"]', "ids: [1]", "ids: [2, 3]", true],
    ['ignore: ["user.zip"]', "input: { user: { zip: 1 } }", "input: { user: { zip: 2 } }", true],
    ['ignore: ["user.zip"]', 'input: { user: { email: "a" } }', 'input: { user: { email: "b" } }', false],
    ['ignore: ["users[].zip"]', "users: [null, { zip: 1 }]", "users: [null, {}]", true],
    ['ignore: ["users[].zip"]', 'users: [{ email: "a" }]', 'users: [{ email: "b" }]', false],
    ['ignore: ["users[].zip"]', "users: null", "a: null", false],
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

describe("named values", () => {
  const SDL = `type Mutation {
    transfer(from: ID!, to: ID!): Json @dedupe(keys: ["from as account", "to as account"], group: "g")
    withdraw(accountId: ID): Json @dedupe(keys: ["accountId as account"], group: "g")
    close(account: ID): Json @dedupe(keys: ["account"], group: "g")
  }`;

  test("meet across a group, and a rejection shows the path", async () => {
    const { call, error, events } = guarded(SDL);
    await call("transfer(from: 1, to: 2)");
    const fields = ["transfer(from: 3, to: 1)", "withdraw(accountId: 2)", "close(account: 1)"];
    const errors = await Promise.all(fields.map((field) => error(field)));
    expect(errors.map(({ extensions }) => extensions.key)).toEqual([["to"], ["accountId"], ["account"]]);
    expect(events("warning")).toEqual([]);
  });

  test("a key that comes twice in a call is taken once", async () => {
    const { call, dedupe } = guarded(SDL);
    expect(await call("transfer(from: 1, to: 1)")).toBe(1);
    expect(await dedupe.inspect("Mutation.transfer", { from: 1, to: 1 })).toMatchObject([
      { key: ["from"], state: "kept" },
    ]);
  });
});

describe("ignored paths", () => {
  const SDL = `input Form { text: String  file: Json! }  type Mutation {
    post(input: Form!, captcha: String!, key: String): Json
      @dedupe(onDuplicate: REPLAY, idempotencyKey: "key", ignore: ["captcha", "file"])
  }`;
  const POST = `mutation ($text: String, $file: Json!, $captcha: String!, $key: String) {
    post(input: { text: $text, file: $file }, captcha: $captcha, key: $key)
  }`;

  test.each([["k"], [null]])("may differ in a retry with key %s, and reach the resolver", async (key) => {
    const { execute, runs } = guarded(SDL);
    const file = Promise.resolve("an upload");
    const post = (text, captcha) => execute(POST, {}, { text, captcha, file, key });
    expect([await post("a", "1"), await post("a", "2")]).toEqual([
      { data: { post: 1 } },
      { data: { post: 1 } },
    ]);
    expect(runs).toEqual([{ input: { text: "a", file }, captcha: "1", key }]);
    expect(await post("b", "1")).toMatchObject(
      key ? { errors: [{ extensions: { code: "IDEMPOTENCY_KEY_MISMATCH" } }] } : { data: { post: 2 } },
    );
  });

  test("need not be given to forget", async () => {
    const { call, dedupe } = guarded(SDL);
    await call('post(input: { text: "a", file: 1 }, captcha: "1")');
    expect(await dedupe.forget("Mutation.post", { input: { text: "a" } }, { caller: "ann" })).toHaveLength(1);
  });
});

test("inspect fills in defaults and coerces values as a call does", async () => {
  const { call, dedupe } = guarded(`enum Size { S M }  input Box { size: Size = M  ids: [ID!] = 7 }
    type Mutation { put(count: Int! = 5, box: Box = {}, boxes: [Box]): Json @dedupe(scope: GLOBAL) }`);
  await call("put(boxes: { size: S })");
  const inspect = (args) => dedupe.inspect("Mutation.put", args);
  expect(await inspect({ boxes: { size: "S" } })).toMatchObject([{ state: "kept" }]);
  await expect(inspect({ count: "five" })).rejects.toThrow(
    'argument "count" is invalid: Int cannot represent',
  );
  await expect(inspect({ count: null })).rejects.toThrow("not to be null");
  await expect(inspect({ box: 1 })).rejects.toThrow("to be an object");
});

test("every character in a string is encoded as JSON has it", () => {
  const texts = Array.from({ length: 0x10000 }, (_, unit) => `a${String.fromCharCode(unit)}`);
  expect(texts.filter((one) => encode(one, EXACT) !== JSON.stringify(one))).toEqual([]);
});

test("looseText folds width, case and white space", () => {
  expect(looseText("\ufeff Ｍａße\u00a0\r\n ÉA ")).toBe("masse éa");
});
