import { expect, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { folderWith, ROOT, run } from "./run.js";

const SIGN_UP = `type Query { ok: Boolean }
type Mutation {
  """
  Makes an account.

  Sends no mail.
  """
  signUp(email: String!): ID @dedupe(keys: ["email"], ttlMs: 90000, match: LOOSE, message: "Déjà pris")
}
`;

const SIGN_UP_RULE = {
  field: "Mutation.signUp",
  arguments: {
    keys: ["email"],
    ttlMs: 90_000,
    permanent: false,
    onDuplicate: "REJECT",
    waitMs: null,
    idempotencyKey: null,
    scope: null,
    match: "LOOSE",
    group: null,
    onOutage: "REJECT",
    message: "Déjà pris",
    ignore: null,
    idempotency: null,
  },
  rule: expect.stringMatching(/^Deduplicated: calls with the same `email`/),
};

async function check(files: Record<string, string | Buffer>, paths = Object.keys(files)) {
  const { code, stdout } = await run(["check", "--json", ...paths], {}, folderWith(files));
  return { code, ...JSON.parse(stdout) };
}

test("without arguments, it prints the rules of ./schema.graphql as a table and in words", async () => {
  const { code, stdout } = await run(["check"], {}, ROOT);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Mutation.createUser +name,age \| age,sex +10 s +GLOBAL +LOOSE +REJECT +PROCEED/);
  expect(stdout).toMatch(/Mutation.createOrder +\(the request\) +30 s +CALLER +EXACT +REPLAY +PROCEED/);
  expect(stdout).toContain("Deduplicated: calls with the same `name` and `age`");
});

const { typeDefs } = createDedupe({ store: memoryStore() });

test.each<[string, Record<string, string>]>([
  ["without the directive's definition", { "a.graphql": SIGN_UP }],
  ["with the directive's definition", { "a.graphql": SIGN_UP + typeDefs }],
  ["with the definition in two files", { "a.graphql": SIGN_UP + typeDefs, "b.graphql": typeDefs }],
  ["saved with a BOM and CRLF", { "a.graphql": `\uFEFF${SIGN_UP.replaceAll("\n", "\r\n")}` }],
  ["with one key written without brackets", { "a.graphql": SIGN_UP.replace('["email"]', '"email"') }],
  [
    "with custom scalars and unknown directives",
    {
      "a.graphql": `scalar Email @format(as: "email") ${SIGN_UP.replace("String!): ID", "Email!): ID @auth")}`,
    },
  ],
  [
    "of a federated subgraph",
    {
      "a.graphql": `extend schema @link(url: "https://specs.example/federation/v2.3", import: ["@key"])
        extend type User @key(fields: "id") { id: ID! @external }
        ${SIGN_UP.replaceAll("type ", "extend type ")}`,
    },
  ],
  [
    "split over files that each define Mutation",
    { "a.graphql": "type Mutation { other: ID }", "b.graphql": SIGN_UP, "c.gql": "query Q { ok }" },
  ],
])("it reads a schema %s", async (_, files) => {
  expect(await check(files)).toEqual({ code: 0, fields: [SIGN_UP_RULE], warnings: [], mistakes: [] });
});

test("it follows a schema's own root names", async () => {
  const sdl = `schema { query: Query, mutation: Writes } ${SIGN_UP.replace("Mutation", "Writes")}`;
  expect((await check({ "a.graphql": sdl })).fields).toEqual([{ ...SIGN_UP_RULE, field: "Writes.signUp" }]);
});

test("it searches a folder, but not its node_modules, and reads no file twice", async () => {
  const files = {
    "src/users/a.graphqls": SIGN_UP,
    "src/node_modules/b.graphql": "{{",
    "src/notes.txt": "{{",
  };
  expect(await check(files, ["src", "./src/users/a.graphqls"])).toMatchObject({
    code: 0,
    fields: [SIGN_UP_RULE],
  });
});

test("it lists every mistake, and exits with 1", async () => {
  const { code, mistakes } = await check({
    "a.graphql": `type Query { ok: Boolean @dedupe }
      type Mutation {
        a(name: String, age: Int): ID @dedupe(keys: ["name，age"])
        b(name: String): ID @dedupe(keys: ["nmae"])
        c(name: String @dedupe): ID
      }`,
  });
  expect(code).toBe(1);
  expect(mistakes).toEqual([
    expect.stringMatching(/^a.graphql:5: @dedupe belongs on a mutation field/),
    expect.stringMatching(/^Query.ok: a query can reach/),
    expect.stringMatching(/^Mutation.a: .*U\+FF0C/),
    expect.stringMatching(/^Mutation.b: .*Did you mean "name"/),
  ]);
});

test("warnings are shown, and do not fail the check", async () => {
  const folder = folderWith({
    "schema.graphql": `type Result { errors: [String!] }
      type Mutation {
        a(at: AWSDateTime): Result @dedupe(keys: ["at"], permanent: true)
        b: ID @dedup
      }`,
  });
  const { code, stdout } = await run(["check"], {}, folder);
  expect(code).toBe(0);
  expect(stdout.match(/^Warning.*/gm)).toEqual([
    expect.stringMatching(/MISSPELT_DIRECTIVE.*schema.graphql:4: @dedup /),
    expect.stringMatching(/UNDEFINED_TYPES.*AWSDateTime/),
    expect.stringMatching(/ERRORS_AS_DATA.*Mutation.a/),
  ]);
});

test("each kind of warning, and each rule, is printed once with its fields", async () => {
  const names = Array.from({ length: 300 }, (_, index) => `m${index}`);
  const files = {
    "schema.graphql": `scalar Upload  type Result { success: Boolean! }
      type Mutation {
        ${names.map((name) => `${name}: Result @dedupe`).join("\n")}
        a(file: Upload): ID @dedupe
        b(photo: Upload): ID @dedupe
      }`,
  };
  const { stdout } = await run(["check"], {}, folderWith(files));
  expect(stdout.match(/^Warning.*|Deduplicated/gm)).toEqual([
    "Deduplicated",
    expect.stringMatching(/ERRORS_AS_DATA\): Mutation.m0: a failure that it returns as data/),
    expect.stringMatching(/UPLOAD_IN_KEY\): Mutation.a \(file\): it takes an upload/),
  ]);
  expect(stdout).toContain("\n  The same goes for Mutation.b (photo).\n");
  expect((await check(files)).warnings).toMatchObject([
    { code: "ERRORS_AS_DATA", fields: names.map((name) => `Mutation.${name}`) },
    { code: "UPLOAD_IN_KEY", fields: ["Mutation.a", "Mutation.b"] },
  ]);
});

test.each([
  ["the environment", { SCHEMA_PATH: " api.graphql " }, "SCHEMA_PATH=other.graphql"],
  [".env, whatever else is in it", {}, "DATABASE_URL=mongodb://localhost\r\nschema_path=api.graphql\r\n"],
])("without arguments, it reads SCHEMA_PATH from %s", async (_, env, saved) => {
  const folder = folderWith({ "api.graphql": SIGN_UP, "schema.graphql": "{{", ".env": saved });
  const { stdout } = await run(["check", "--json"], env, folder);
  expect(JSON.parse(stdout).fields).toEqual([SIGN_UP_RULE]);
});

test("a schema without the directive passes, and is said to have none", async () => {
  const folder = folderWith({ "schema.graphql": "type Query { ok: Boolean }" });
  expect(await run(["check"], {}, folder)).toMatchObject({ code: 0, stdout: "No field carries @dedupe.\n" });
});

test.each<[string, Record<string, string | Buffer>, string, RegExp]>([
  ["a missing file", {}, "a.graphql", /a.graphql: no such file/],
  ["a folder without SDL", { "src/a.txt": "" }, "src", /no .graphql.* file in src/],
  [
    "a syntax error",
    { "a.graphql": "type Query {\n  ok Boolean }" },
    "a.graphql",
    /Syntax Error.*a.graphql:2:6/s,
  ],
  [
    "UTF-16",
    { "a.graphql": Buffer.from(`\uFEFF${SIGN_UP}`, "utf16le") },
    "a.graphql",
    /a.graphql: it is not UTF-8/,
  ],
])("it names %s", async (_, files, path, message) => {
  expect(await check(files, [path])).toMatchObject({ code: 1, mistakes: [expect.stringMatching(message)] });
});

test("it knows idempotency, and leaves to the server whether an option gives the key", async () => {
  const sdl = (value: string) =>
    `type Query { ok: Boolean } type Mutation { pay: ID @dedupe(idempotency: ${value}), order: ID @dedupe }`;
  expect(await check({ "a.graphql": sdl("REQUIRED") })).toMatchObject({
    code: 0,
    fields: [
      {
        arguments: { idempotency: "REQUIRED" },
        rule: expect.stringContaining("must send an idempotency key"),
      },
      { arguments: { idempotency: null } },
    ],
    warnings: [],
  });
  expect(await check({ "a.graphql": sdl("ALWAYS") })).toMatchObject({
    code: 1,
    mistakes: [expect.stringContaining("Mutation.pay: idempotency: Invalid value 'ALWAYS'")],
  });
});

test("it shows the options that a server will need, and fails only for what no option mends", async () => {
  const needy = `type Result { errors: [String] }
    type Mutation { signUp(password: String): Result @dedupe(onDuplicate: REPLAY) }`;
  const { code, stdout } = await run(["check"], {}, folderWith({ "schema.graphql": needy }));
  expect(code).toBe(0);
  expect(stdout).toMatch(/PASSWORD_IN_KEY.*\n {4}passwordSecret: .*\n.*ERRORS_AS_DATA.*\n {4}isFailure: /);
  const apart = `type Mutation {
    a(x: ID): ID @dedupe(keys: ["x"], group: "g")  b(y: ID): ID @dedupe(keys: ["y"], group: "g")
  }`;
  const { stdout: json, stderr } = await run(
    ["check", "--json"],
    {},
    folderWith({ "schema.graphql": apart }),
  );
  expect([JSON.parse(json).mistakes, stderr]).toEqual([[expect.stringContaining("never collides")], ""]);
});
