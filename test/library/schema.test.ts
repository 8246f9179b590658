import { readFileSync } from "node:fs";
import { buildSchema, graphql } from "graphql";
import { describe, expect, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { guarded } from "./harness.js";

const INPUTS = "input Item { sku: String  tags: [String] }  input Form { email: String  items: [Item] }";
const field = (directive) =>
  `${INPUTS} type Mutation { add(name: String, age: Int, ids: [ID], input: Form): Json ${directive} }`;

describe("mistakes stop start-up", () => {
  test.each([
    ['keys: ["nmae"]', 'path "nmae" is unknown: there is no argument "nmae". Did you mean "name"?'],
    ['keys: ["Name"]', 'Did you mean "name"?'],
    ['keys: ["input.emial"]', '"input" has no field "emial". Did you mean "email"?'],
    ['keys: ["items.sku"]', 'without []. Write "input.items[].sku".'],
    ['keys: ["name.first"]', 'goes into "name", which is not an input object'],
    ['keys: ["name[]"]', "which is not a list"],
    ['keys: ["items[].tags[]"]', "more than one list"],
    ['keys: ["ids[],items[].sku"]', "more than one list"],
    ['keys: ["ids[0]"]', "is malformed"],
    ['keys: [" "]', "is empty"],
    ['keys: ["name,"]', "stray comma"],
    ['keys: ["email,input.email"]', "repeats a path"],
    ['keys: ["name,age", "age, name"]', "repeats an earlier one"],
    [
      'keys: ["name，age"]',
      'holds "，" (U+FF0C), but only a plain comma separates paths. Did you mean "name,age"?',
    ],
    ['keys: ["name age"]', 'Did you mean "name,age"?'],
    ['keys: ["name as"]', 'needs one name of letters, digits and _ after "name as"'],
    ['keys: ["name as a b"]', "needs one name"],
    ['keys: ["name as a，email as b"]', "needs one name"],
    ['keys: ["name as x, email as x"]', 'has the name "x" twice'],
    ['keys: ["name, email as name"]', 'has the name "name" twice'],
    ['keys: ["name as x, name as y"]', "repeats a path"],
    ['keys: ["email as x", "input.email as x"]', "repeats an earlier one"],
    ['keys: ["name as x", "age as x"]', '"age" (Int) and "name" (String) are both named "x"'],
    ['keys: ["name", "ids[] as name"]', "must have one type"],
    ['ignore: ["nmae"]', 'ignore: path "nmae" is unknown'],
    ['ignore: ["name,age"]', "Make each path an item"],
    ['ignore: ["name as x"]', "is malformed"],
    ['keys: ["name,age"], ignore: ["age"]', 'ignore: "age" overlaps "age" in keys'],
    ['keys: ["items[].sku"], ignore: ["input"]', '"input" overlaps "items[].sku"'],
    ['keys: ["items"], ignore: ["input.items[].sku"]', 'overlaps "items"'],
    ['idempotencyKey: "email", ignore: ["input"]', 'overlaps the idempotency key "email"'],
    ["ttlMs: null", "not to be null"],
    ["ttlMs: -1", "ttlMs is -1, but a time cannot be negative"],
    ["waitMs: -1", "waitMs is -1"],
    ['ttlMs: "10s"', "ttlMs: Invalid value"],
    [
      "ttlMs: 2592000000",
      /ttlMs is 2592000000, but its ceiling is 2147483647 \(24.8 days\).*permanent: true/,
    ],
    ["waitMs: 2147483648", "waitMs is 2147483648, but its ceiling is 2147483647"],
    ["match: loose", 'Did you mean the enum value "LOOSE"?'],
    ["permanent: true, ttlMs: 5", "contradict each other"],
    ["onDuplicate: REPLAY, ttlMs: 0", "keeps no result to replay"],
    ['group: "g"', "group needs keys"],
    ['message: ""', "message is empty"],
    ['idempotencyKey: "key"', 'idempotencyKey: path "key" is unknown'],
    ['idempotencyKey: "age"', "must be a single String"],
  ])("@dedupe(%s)", (args, cause) => {
    expect(() => guarded(field(`@dedupe(${args})`))).toThrow(cause);
  });

  test.each([
    ["extend type Query { find: Int @dedupe }  type Mutation { a: Int }", "Query.find: a query can reach"],
    [
      "type Ops { run: Int @dedupe }  type Subscription { ops: Ops }  type Mutation { ops: Ops }",
      "Ops.run: a subscription can reach",
    ],
    [
      "interface Op { run: Int @dedupe }  type Mutation { op: Op }",
      "Op.run: @dedupe has no effect on an interface",
    ],
    [
      "type Ops { run: Int @dedupe }  type Mutation { shop(id: ID): Ops }",
      "its ancestor Mutation.shop takes arguments",
    ],
    [
      'type Mutation { a(x: Int): Int @dedupe(keys: ["x"], group: "g")  b(x: Int): Int @dedupe(keys: ["x"], group: "g", match: LOOSE) }',
      "Mutation.b: its match differs from that of Mutation.a",
    ],
    [
      'type Mutation { a(x: Int): Int @dedupe(keys: ["x"], group: "g")  b(y: ID): Int @dedupe(keys: ["y as x"], group: "g") }',
      'Mutation.a: "x" (Int) and "y" of Mutation.b (ID) are both named "x"',
    ],
    [
      "type Ops { run(n: Int): Ops @dedupe  sub: Sub }  type Sub { a: Up }  type Up { ops(id: ID): Ops }  type Mutation { ops: Ops }",
      "Ops.run: its ancestor Up.ops takes arguments",
    ],
  ])("%s", (sdl, cause) => {
    expect(() => guarded(sdl)).toThrow(cause);
  });

  test("all are in one error, each with its field", () => {
    const sdl = 'type Mutation { a(x: Int): Int @dedupe(keys: ["y"], waitMs: -1)  b: Int @dedupe }';
    expect(() => guarded(sdl, { caller: undefined })).toThrow(
      /3 mistakes.*\n- Mutation.a: .*\n- Mutation.a: .*\n- Mutation.b: .*needs the caller option/,
    );
  });

  test.each([
    [undefined, "store must be memoryStore()"],
    [{ store: memoryStore }, "store must be"],
    [{ store: memoryStore(), leasMs: 1 }, 'unknown option "leasMs". Did you mean "leaseMs"?'],
    [{ store: memoryStore(), leaseMs: "5000" }, "leaseMs must be a whole number"],
    [{ store: memoryStore(), secret: "" }, "secret must be a string that is not empty"],
    [{ store: memoryStore(), caller: "ann" }, "caller must be a function"],
    [{ store: memoryStore(), ledger: {} }, "ledger must be a ledger from the /sql or /drizzle entry"],
    [{ store: memoryStore(), ledger: { once() {} } }, "entry of release 0.4 or later"],
  ])("bad options %#", (options, cause) => {
    expect(() => createDedupe(options)).toThrow(cause);
  });
});

describe("warnings", () => {
  test.each([
    ["type A { a: Int }  union Result = A  type Mutation { add: Result @dedupe }", "ERRORS_AS_DATA"],
    ["type Payload { success: Boolean! }  type Mutation { add: Payload @dedupe }", "ERRORS_AS_DATA"],
    ["type Mutation { add: Int @dedupe(permanent: true) }", "PERMANENT_IN_MEMORY"],
  ])("%s", (sdl, code) => {
    expect(guarded(sdl).events("warning")[0]).toMatchObject({ code, field: "Mutation.add" });
  });

  test.each([
    ["@dedupe", "cover"],
    ['@dedupe(ignore: ["cover"])', "input.parts[].file"],
    ['@dedupe(ignore: ["cover", "parts[].file"])', "input.parts[].next.file"],
    ['@dedupe(ignore: ["parts", "cover"])', undefined],
    ['@dedupe(ignore: ["input", "cover"])', undefined],
    ['@dedupe(keys: ["title"])', undefined],
    ['@dedupe(keys: ["title,cover"])', "cover"],
    ['@dedupe(keys: ["title"], onDuplicate: REPLAY, ignore: ["input"])', "cover"],
    ['@dedupe(keys: [], idempotencyKey: "title", ignore: ["input"])', "cover"],
  ])("%s compares the upload %s", (directive, path) => {
    const { events } =
      guarded(`scalar Upload  input Part { file: Upload  next: Part }  input Form { parts: [Part!] }
      type Mutation { add(title: String, input: Form, cover: Upload): Int ${directive} }`);
    expect(events("warning")).toMatchObject(
      path ? [{ code: "UPLOAD_IN_KEY", message: expect.stringContaining(`Mutation.add (${path})`) }] : [],
    );
  });

  test.each([undefined, () => {}])("go to the process, with onEvent: %s", (onEvent) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    guarded("type Mutation { add: Int @dedupe(permanent: true) }", { onEvent });
    expect(warn).toHaveBeenCalledWith(expect.any(String), {
      type: "DedupeWarning",
      code: "PERMANENT_IN_MEMORY",
    });
    warn.mockRestore();
  });
});

test("a namespaced mutation is guarded", async () => {
  const sdl = "type Ops { run: Int @dedupe }  type Mutation { ops: Ops }";
  const { call } = guarded(sdl, { resolve: () => ({ run: () => 5 }) });
  expect([await call("ops { run }"), await call("ops { run }")]).toEqual([{ run: 5 }, "DUPLICATE"]);
});

test("applying twice wraps once, and describes the rule once", async () => {
  const { dedupe, schema } = guarded(
    'type Mutation { "Adds." add(a: Int, b: Int): Int @dedupe(keys: ["a, b", "b"], ttlMs: 10000) }',
  );
  const twice = dedupe.apply(schema);
  expect((await graphql({ schema: twice, source: "mutation { add(b: 1) }", contextValue: {} })).data).toEqual(
    { add: 1 },
  );
  expect(twice.getMutationType().getFields().add.description).toBe(
    "Adds.\n\nDeduplicated: calls with the same `a` and `b`, or the same `b` are duplicates. A call blocks its duplicates while it runs, and for 10 s after it succeeds. Duplicates are rejected.",
  );
});

test("the description has the names of values, and the ignored paths", () => {
  const { schema } = guarded(`type Mutation { move(bank: ID, from: ID, to: ID, at: Int, captcha: ID): Int
    @dedupe(keys: ["bank, from as account", "to as account, bank"], ignore: ["at", "captcha"]) }`);
  expect(schema.getMutationType().getFields().move.description).toContain(
    "calls with the same `bank` and account (`from` or `to`) are duplicates. A repeat may differ in `at` and `captcha`.",
  );
});

test("a mutation may return its own namespace", () => {
  expect(() => guarded("type Ops { run(n: Int): Ops @dedupe }  type Mutation { ops: Ops }")).not.toThrow();
});

test.each([
  [18, 0],
  [16, 5],
  [15, 10],
])("graphql %i.%i is refused at start", async (major, minor) => {
  vi.resetModules();
  vi.doMock("graphql", async (original) => ({
    ...(await original()),
    version: `${major}.${minor}.0`,
    versionInfo: { major, minor },
  }));
  const library = await import("../../src/dedupe/index.js");
  vi.doUnmock("graphql");
  expect(() => library.createDedupe({ store: memoryStore() })).toThrow(
    `supports graphql 16.6 to 17, but graphql ${major}.${minor}.0 is installed`,
  );
});

test("the shipped definition is the library's, and describes every argument", () => {
  const { typeDefs } = createDedupe({ store: memoryStore() });
  expect(readFileSync("directive.graphql", "utf8")).toBe(typeDefs);
  expect(
    buildSchema(typeDefs)
      .getDirective("dedupe")
      .args.filter(({ description }) => !description),
  ).toEqual([]);
});

test("the entries export what is documented, and no more", async () => {
  const names = async (entry) => Object.keys(await import(`../../src/dedupe/${entry}.ts`)).sort();
  expect(await names("index")).toEqual(["claimOf", "createDedupe", "looseText", "memoryStore"]);
  expect(await names("redis")).toEqual(["quorumStore", "redisStore"]);
  expect(await names("drizzle")).toEqual([
    "mysqlDedupeClaims",
    "mysqlDedupeSteps",
    "mysqlLedger",
    "postgresDedupeClaims",
    "postgresDedupeSteps",
    "postgresLedger",
    "sqliteDedupeClaims",
    "sqliteDedupeSteps",
    "sqliteLedger",
  ]);
  expect(await names("sql")).toEqual([
    "knexLedger",
    "kyselyLedger",
    "ledgerPool",
    "ledgerSql",
    "pgLedger",
    "postgresStore",
    "postgresStoreSql",
    "prismaLedger",
    "sqlLedger",
    "typeormLedger",
  ]);
});
