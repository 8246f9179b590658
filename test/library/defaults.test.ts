// What is refused at start because only the user can decide it, and what a wildcard does when it is told nothing.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema } from "graphql";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { folderWith } from "../cli/run.js";
import { guarded } from "./harness.js";

const built = (sdl) => buildSchema(`type Query { ok: Int } ${sdl}`, { assumeValidSDL: true });
const codes = ({ events }) => events("warning").map(({ code }) => code);

function mistakeIn(sdl, options) {
  try {
    guarded(sdl, options);
  } catch (error) {
    return error.message;
  }
}

describe("authorize", () => {
  const sdl = (args) => `type Mutation { add(key: ID): Int @dedupe(${args}) }`;

  test.each(["onDuplicate: REPLAY", 'idempotencyKey: "key"', "permanent: true"])(
    "apply needs it for %s, and check does not",
    (args) => {
      expect(mistakeIn(sdl(args), { authorize: undefined })).toMatch(
        /Mutation.add: a repeat skips the checks.*authorize: \(context, info\).*authorize: false,/s,
      );
      expect(mistakeIn(sdl(args), { authorize: false })).toBeUndefined();
      expect(mistakeIn(sdl(args), { authorize() {} })).toBeUndefined();
      expect(() =>
        createDedupe({ store: memoryStore(), caller: () => 1 }).check(built(sdl(args))),
      ).not.toThrow();
    },
  );

  test("a field that only refuses for a while needs none", () => {
    expect(codes(guarded(sdl('keys: ["key"]'), { authorize: undefined }))).toEqual([]);
  });

  test("true is refused", () => {
    expect(mistakeIn(sdl("ttlMs: 1"), { authorize: true })).toContain(
      "authorize must be a function, or false",
    );
  });
});

describe("errors as data", () => {
  const TYPES = `type Order { id: ID }  type OrderError { message: String }  type PayFailure { message: String }
    union OrderOrError = Order | OrderError  type Attempt { errors: [String] }  extend type Query { order: Order }`;
  const sdl = (result, args = "") => `${TYPES} ${result} type Mutation { add: Result @dedupe${args} }`;
  const optionIn = (message) => /isFailure: (.*),$/s.exec(message)[1];
  const SHAPES = [
    ["type Result { userErrors: [OrderError!]! }", { userErrors: [{}] }, { userErrors: [] }],
    ["type Result { user_errors: [String] }", { user_errors: ["no"] }, {}],
    ["type Result { error: String }", { error: "no" }, { error: null }],
    ["type Result { errors: Json }", { errors: { name: "short" } }, { errors: [] }],
    ["type Result { orderError: OrderError }", { orderError: {} }, {}],
    ["union Result = Order | PayFailure", { __typename: "PayFailure" }, { __typename: "Order" }],
    [
      "type Result { orderOrError: OrderOrError }",
      { orderOrError: { __typename: "OrderError" } },
      { orderOrError: { __typename: "Order" } },
    ],
    ["type Result { attempt: Attempt }", { attempt: { errors: ["no"] } }, { attempt: null }],
  ];

  test.each(SHAPES)(
    "%s is a mistake, and the option in its message mends it",
    async (result, failure, success) => {
      const isFailure = new Function(`return ${optionIn(mistakeIn(sdl(result)))}`)();
      const { call, runs } = guarded(sdl(result), { isFailure });
      const returning = (value) => call("add { __typename }", { resolve: () => value });
      await returning(failure);
      await returning(success);
      expect([runs.length, await returning(success)]).toEqual([2, "DUPLICATE"]);
      expect(isFailure(null)).toBe(false);
    },
  );

  test("one option covers every shape in the schema, and compiles in strict TypeScript", () => {
    const types = SHAPES.map(([result], n) => result.replace("Result", `Result${n}`));
    const fields = SHAPES.map((_, n) => `m${n}: Result${n} @dedupe`);
    const option = optionIn(
      mistakeIn(`${TYPES} ${types.join(" ")} type Mutation { ${fields.join(" ")} }`).split("\n  The same")[0],
    );
    const isFailure = new Function(`return ${option}`)();
    expect(SHAPES.map(([, failure, success]) => [isFailure(failure), isFailure(success)])).toEqual(
      SHAPES.map(() => [true, false]),
    );
    const folder = folderWith({
      "option.ts": `export const isFailure: (result: unknown) => boolean = ${option};`,
    });
    writeFileSync(
      join(folder, "tsconfig.json"),
      '{ "compilerOptions": { "strict": true, "noEmit": true, "lib": ["es2022"], "types": [] } }',
    );
    expect(execFileSync("node_modules/.bin/tsc", ["-p", folder], { encoding: "utf8" })).toBe("");
  });

  test.each([
    "type Result { success: Boolean }",
    "type Result { hasErrors: Boolean }",
    "union Result = Order",
  ])("%s only warns", (result) => expect(codes(guarded(sdl(result)))).toEqual(["ERRORS_AS_DATA"]));

  test("the errors of a record that queries show are not the call's", () => {
    const result = "type Job { errors: [String] }  extend type Query { job: Job }  type Result { job: Job }";
    expect(codes(guarded(sdl(result)))).toEqual([]);
  });

  test("it matters only where keys are kept, and a wildcard's window only warns", () => {
    const [[result]] = SHAPES;
    const idempotencyKey = () => undefined;
    expect(codes(guarded(sdl(result, "(ttlMs: 0)")))).toEqual([]);
    expect(mistakeIn(sdl(result, "(ttlMs: 0, idempotency: OPTIONAL)"), { idempotencyKey })).toContain(
      "isFailure",
    );
    const under = (rule, options) =>
      codes(
        guarded(`${TYPES} ${result} type Mutation { add(n: Int): Result }`, {
          rules: { "Mutation.*": rule },
          ...options,
        }),
      );
    expect(under({ idempotency: "OPTIONAL" }, { idempotencyKey })).toEqual([]);
    expect(under({ ttlMs: 1000 })).toEqual(["ERRORS_AS_DATA"]);
  });
});

test("idempotency: NONE ignores the request's key, and keeps the keys of a field that does not say so", async () => {
  const store = memoryStore();
  await guarded("type Mutation { add(n: Int): Int @dedupe }", { store }).call("add(n: 1)");
  const options = { store, idempotencyKey: ({ key }) => key, authorize: undefined };
  const { call } = guarded("type Mutation { add(n: Int): Int @dedupe(idempotency: NONE) }", options);
  expect(await call("add(n: 1)", { key: "a" })).toBe("DUPLICATE");
  expect([await call("add(n: 2)", { key: "a" }), await call("add(n: 2)", { key: "a" })]).toEqual([
    1,
    "DUPLICATE",
  ]);
  expect(
    mistakeIn('type Mutation { add(k: ID): Int @dedupe(idempotency: NONE, idempotencyKey: "k") }'),
  ).toContain("contradict");
});

test("a group's member that can meet no other is a mistake, unless its partner is in another schema", () => {
  const member = (name, path) => `${name}(${path}: ID): Int @dedupe(keys: ["${path}"], group: "g")`;
  const one = built(`type Mutation { ${member("a", "x")} ${member("b", "y")} }`);
  const other = built(`type Mutation { ${member("c", "x")} ${member("d", "y")} }`);
  const dedupe = createDedupe({ store: memoryStore() });
  expect(() => dedupe.apply(one)).toThrow(/Mutation.a \(group "g"\): it never collides.*Mutation.b/s);
  dedupe.check([one, other]);
  expect(() => dedupe.apply(one)).not.toThrow();
  const misspelt = `type Mutation { ${member("a", "x")} ${member("b", "x").replace('["x"]', '["z"]')} }`;
  expect(mistakeIn(misspelt)).toContain("1 mistake in");
});

describe("a wildcard with no ttlMs", () => {
  const SDL = "type Mutation { rename(to: String): Int }";
  const rules = { "Mutation.*": {} };
  const [A, B] = ['rename(to: "A")', 'rename(to: "B")'];

  test("lets A, B, A through, and stops only calls that overlap", async () => {
    const { call, hold } = guarded(SDL, { rules });
    expect([await call(A), await call(B), await call(A)]).toEqual([1, 2, 3]);
    await hold(A);
    expect(await call(A)).toBe("DUPLICATE_IN_PROGRESS");
  });

  test("reports repeats while it is observed, and those calls leave no window for enforced ones", async () => {
    const { call, hold, events } = guarded(SDL, { rules, mode: (_field, { mode }) => mode ?? "enforce" });
    const observed = { mode: "observe" };
    expect([await call(A, observed), await call(A, observed), await call(A)]).toEqual([1, 2, 3]);
    expect(events("observed")).toMatchObject([{ would: "reject", code: "DUPLICATE" }]);
    await hold(B, observed);
    expect(await call(B)).toBe("DUPLICATE_IN_PROGRESS");
  });

  test("keeps an observed call's idempotency key for enforced ones", async () => {
    const { call } = guarded(SDL, {
      rules: { "Mutation.*": { idempotency: "OPTIONAL" } },
      idempotencyKey: () => "key",
      mode: (_field, { mode }) => mode ?? "enforce",
    });
    expect([await call(A, { mode: "observe" }), await call(A)]).toEqual([1, 1]);
  });

  test("is a mistake with REPLAY, which would have nothing to replay", async () => {
    const replaying = { "Mutation.*": { onDuplicate: "REPLAY" } };
    expect(mistakeIn(SDL, { rules: replaying })).toMatch(/Mutation.\*: .*Add ttlMs: 30000/);
    const { call, events } = guarded(SDL, { rules: replaying, mode: "observe" });
    expect([await call(A), await call(A)]).toEqual([1, 2]);
    expect(events("observed")).toMatchObject([{ would: "replay" }]);
  });
});

test("a wildcard skips a namespace that takes arguments, by its name or by its fields", () => {
  const { events, schema } = guarded(
    `type ServiceMutation { restart: Int }  type TeamMutations { leave: Int }  type CartOps { add(sku: ID): Int }
    type User { avatar(size: Int): String }  type Payload { user: User }  extend type Query { me: User }
    type Mutation {
      service(id: ID): ServiceMutation!  team(id: ID): TeamMutations  cart(id: ID): CartOps
      signUp(name: String): User  rename(name: String): Payload
    }`,
    { rules: { "Mutation.*": {} } },
  );
  expect(events("warning")).toMatchObject([
    { code: "WILDCARD_SKIPS_FIELD", fields: ["Mutation.service", "Mutation.team", "Mutation.cart"] },
  ]);
  const fields = Object.values(schema.getMutationType().getFields());
  expect(fields.filter(({ description }) => description).map(({ name }) => name)).toEqual([
    "signUp",
    "rename",
  ]);
});

describe("a schema with hundreds of mutations", () => {
  const names = Array.from({ length: 300 }, (_, n) => `m${n}`);
  const SDL = `type Result { errors: [String] }
    type Mutation { ${names.map((name) => `${name}(password: String): Result @dedupe(onDuplicate: REPLAY)`).join(" ")} }`;

  test("gets one short error, which has every line to add", () => {
    const message = mistakeIn(SDL, { authorize: undefined });
    expect(message).toMatch(
      /^@dedupe: 3 mistakes.*authorize: false.*passwordSecret: .*isFailure: .*and 289 more.$/s,
    );
    expect(message.length).toBeLessThan(2000);
  });

  test("is told every field that needs a change of its own", () => {
    const message = mistakeIn(SDL, { idempotencyKey() {}, isFailure() {}, secret: "s" });
    expect(message.match(/Mutation\.\w+/g)).toHaveLength(300);
    expect(message.split("\n")).toHaveLength(3);
  });

  test.each(["observe", "off"])("starts under %s, with one warning for each code", (mode) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const { events } = guarded(SDL, { authorize: undefined, idempotencyKey() {}, mode });
    const expected = ["AUTHORIZE_NOT_SET", "PASSWORD_IN_KEY", "IDEMPOTENCY_KEY_IGNORED", "ERRORS_AS_DATA"];
    const fields = names.map((name) => `Mutation.${name}`);
    expect(events("warning")).toMatchObject(
      expected.map((code) => ({ code, fields, message: expect.stringContaining("Mutation.m299") })),
    );
    expect(warn.mock.calls.map(([, { code }]) => code)).toEqual(expected);
  });

  test("does not start under a mode that is a function", () => {
    expect(mistakeIn(SDL, { mode: () => "observe" })).toContain("2 mistakes");
  });
});

describe("NOT_APPLIED", () => {
  function warningsAfter(ms, act) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const warnings = [];
    act(createDedupe({ store: memoryStore(), onEvent: ({ code }) => warnings.push(code) }));
    vi.advanceTimersByTime(ms);
    return warnings;
  }
  const SDL = "type Query { ok: Int } type Mutation { add: Int @dedupe(keys: []) }";

  test("is given once, 10 s after typeDefs was read", () => {
    const read = (dedupe) => [dedupe.typeDefs, dedupe.typeDefs];
    expect(warningsAfter(10_000, read)).toEqual(["NOT_APPLIED"]);
    expect(warningsAfter(9999, read)).toEqual([]);
  });

  test.each([
    ["typeDefs is never read", () => {}],
    ["a schema is applied", (dedupe) => dedupe.apply(buildSchema(dedupe.typeDefs + SDL))],
    [
      "a schema was checked before",
      (dedupe) => [dedupe.check(built("type Mutation { a: Int @dedupe(keys: []) }")), dedupe.typeDefs],
    ],
    ["dedupe is closed", (dedupe) => [dedupe.typeDefs, dedupe.close()]],
  ])("is not given if %s", (_, act) => expect(warningsAfter(60_000, act)).toEqual([]));

  test("keeps no process alive", () => {
    const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
    const dedupe = createDedupe({ store: memoryStore() });
    onTestFinished(() => dedupe.close());
    const before = timers();
    expect([dedupe.typeDefs, timers()]).toEqual([expect.any(String), before]);
  });
});
