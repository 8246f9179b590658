// The `rules` option and the `idempotency` argument: what is checked at start, and which rule a field gets.
import { makeExecutableSchema } from "@graphql-tools/schema";
import { buildSchema, graphql, printSchema } from "graphql";
import { expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { typeDefs } from "../../src/dedupe/schema/directive.js";
import { guarded } from "./harness.js";

const FIELDS = "add(n: Int, note: String): Int  remove(n: Int): Int  logIn(name: String): Int";
const PLAIN = `type Mutation { ${FIELDS} }`;
const DECLARED = PLAIN.replace("String): Int", 'String): Int @dedupe(keys: ["n"])');
const built = (sdl) => buildSchema(`${typeDefs} type Query { ok: Int } ${sdl}`);
const reprinted = (schema) => buildSchema(printSchema(schema));

function setUp(options = {}) {
  const warnings = [];
  const onEvent = ({ type, code, field }) =>
    type === "warning" && warnings.push(`${code} ${field ?? ""}`.trim());
  const dedupe = createDedupe({
    authorize: false,
    store: memoryStore(),
    caller: () => "ann",
    onEvent,
    ...options,
  });
  onTestFinished(() => dedupe.close());
  let runs = 0;
  const rootValue = { add: () => ++runs, remove: () => ++runs, logIn: () => ++runs };
  const middleware = (...call) => dedupe.middleware(() => ++runs, ...call);
  async function calls(execution, ...fields) {
    const answers = [];
    for (const field of fields) {
      const { data, errors } = await graphql({ ...execution, source: `mutation { it: ${field} }` });
      answers.push(errors ? (errors[0].extensions.code ?? errors[0].message) : data.it);
    }
    return answers;
  }
  return {
    dedupe,
    warnings,
    apply: (schema, ...fields) => calls({ schema: dedupe.apply(schema), rootValue }, ...fields),
    middleware: (schema, ...fields) => calls({ schema, fieldResolver: middleware }, ...fields),
  };
}

const SAME_N = ['add(n: 1, note: "a")', 'add(n: 1, note: "b")'];

test.each(["apply", "middleware"])(
  "under %s a field gets its own rule, the wildcard's, or none",
  async (via) => {
    const rules = {
      "Mutation.add": { keys: ["n"] },
      "Mutation.*": { onDuplicate: "REPLAY", ttlMs: 30_000 },
      "Mutation.logIn": false,
    };
    const { warnings, [via]: serve } = setUp({ rules });
    const answers = await serve(built(PLAIN), ...SAME_N, "remove(n: 1)", "remove(n: 1)", "logIn", "logIn");
    expect(answers).toEqual([1, "DUPLICATE", 2, 2, 3, 4]);
    expect(warnings).toEqual([]);
  },
);

test("a rule makes the keys that the directive makes, so one can replace the other in a rolling deploy", async () => {
  const store = memoryStore();
  expect(await setUp({ store }).apply(built(DECLARED), SAME_N[0])).toEqual([1]);
  const next = setUp({ store, rules: { "Mutation.add": { keys: ["n"] } } });
  expect(await next.apply(built(PLAIN), SAME_N[1])).toEqual(["DUPLICATE"]);
  expect(await next.dedupe.forget("Mutation.add", { n: 1 })).toHaveLength(1);
});

test("a wildcard leaves a field with a directive to it", async () => {
  const { apply } = setUp({ rules: { "Mutation.*": { ttlMs: 30_000 } } });
  expect(await apply(built(DECLARED), ...SAME_N)).toEqual([1, "DUPLICATE"]);
});

test.each([
  ["served unchecked", "middleware", (dedupe, original) => dedupe.check(original)],
  ["checked with it", "middleware", (dedupe, original, copy) => dedupe.check([copy, original])],
  ["checked before it", "middleware", (dedupe, original, copy) => [copy, original].map(dedupe.check)],
  ["given to apply", "apply", (dedupe, original) => dedupe.check(original)],
])(
  "a wildcard does not displace a checked directive in a reprinted copy that is %s",
  async (_, via, check) => {
    const { dedupe, [via]: serve } = setUp({ rules: { "Mutation.*": { ttlMs: 30_000 } } });
    const original = built(DECLARED);
    const copy = reprinted(original);
    check(dedupe, original, copy);
    expect(await serve(copy, ...SAME_N, "logIn", "logIn")).toEqual([1, "DUPLICATE", 2, "DUPLICATE"]);
    expect(await dedupe.forget("Mutation.add", { n: 1 })).toMatchObject([{ kind: "listed" }]);
  },
);

test("another API's field of the same name gets the wildcard, and forget still means the directive", async () => {
  const { dedupe, middleware } = setUp({ rules: { "Mutation.*": { ttlMs: 30_000 } } });
  const other = built("type Mutation { add(name: String): Int }");
  dedupe.check([built(DECLARED), other]);
  expect(await middleware(other, 'add(name: "a")', 'add(name: "a")')).toEqual([1, "DUPLICATE"]);
  expect(await dedupe.inspect("Mutation.add", { n: 1 })).toMatchObject([{ kind: "listed" }]);
});

test("a second apply guards a field with a rule once", async () => {
  const { dedupe, apply } = setUp({ rules: { "Mutation.add": { keys: ["n"] } } });
  expect(await apply(dedupe.apply(built(PLAIN), { hideDefinition: true }), ...SAME_N)).toEqual([
    1,
    "DUPLICATE",
  ]);
});

test("a wildcard skips what may be a namespace, and warns unless it is named", async () => {
  const sdl = "type Mutation { users: Users, carts: Users!, all: [Users] } type Users { add(n: Int): Int }";
  const { call, events } = guarded(sdl, {
    rules: { "Mutation.*": {}, "Mutation.carts": false },
    resolve: () => ({ add: ({ n }) => n }),
  });
  expect([await call("users { add(n: 1) }"), await call("users { add(n: 2) }")]).toEqual([
    { add: 1 },
    { add: 2 },
  ]);
  expect(events("warning")).toMatchObject([{ code: "WILDCARD_SKIPS_FIELD", field: "Mutation.users" }]);
});

test("a wildcard on a namespace guards its fields", async () => {
  const { call } = guarded("type Mutation { users: Users } type Users { add(n: Int): Int }", {
    rules: { "Users.*": { ttlMs: 30_000 } },
    resolve: () => ({ add: 1 }),
  });
  expect([await call("users { add }"), await call("users { add }")]).toEqual([{ add: 1 }, "DUPLICATE"]);
});

test.each([
  [{ "Mutation.add": {} }, "Mutation.add: it has @dedupe, and is also named in the rules option"],
  [{ "Mutation.add": false }, "Mutation.add: it has @dedupe, and is also named in the rules option"],
  [{ "Mutation.remvoe": {} }, 'no schema has it. Did you mean "Mutation.remove"?'],
  [{ "Mutation.login": false }, 'Did you mean "Mutation.logIn"?'],
  [{ remove: {} }, 'Did you mean "Mutation.remove"?'],
  [{ "mutation.*": {} }, 'Did you mean "Mutation.*"?'],
  [{ "*": {} }, 'Did you mean "Mutation.*"?'],
  [{ "Query.*": {} }, "Query.*: a query can reach this field"],
  [{ "Mutation.*": { ttl: 0 } }, 'Mutation.*: @dedupe has no argument "ttl". Did you mean "ttlMs"?'],
  [{ "Mutation.*": { keys: ["n"] } }, 'Mutation.logIn: path "n" is unknown'],
  [{ "Mutation.remove": { idempotency: "optional" } }, "idempotency: Invalid value 'optional'"],
  [
    { "Mutation.*": { idempotency: "OPTIONAL" } },
    "Mutation.*: idempotency is OPTIONAL, but no key can reach",
  ],
  [{ "Mutation.remove": { idempotency: "REQUIRED" } }, "idempotency is REQUIRED, but no key can reach"],
])("%j is one mistake", (rules, message) => {
  const check = () => setUp({ rules }).dedupe.check(built(DECLARED));
  expect(check).toThrow(message);
  expect(check).toThrow("@dedupe: 1 mistake in");
});

test("a name need only be in one of the schemas given so far", () => {
  const rules = { "Mutation.add": {}, "Mutation.ship": {} };
  const schemas = [built(PLAIN), built("type Mutation { ship: Int }")];
  expect(() => setUp({ rules }).dedupe.check(schemas[0])).toThrow("Mutation.ship: the rules option names it");
  const { dedupe } = setUp({ rules });
  dedupe.check(schemas);
  expect(dedupe.apply(schemas[1]).getMutationType().getFields().ship.description).toContain("Deduplicated");
});

test.each(["apply", "check"])("%s refuses a schema with no rule, unless an earlier one had some", (via) => {
  const { dedupe, warnings } = setUp();
  expect(() => dedupe[via](reprinted(built(DECLARED)))).toThrow(/nothing is guarded.*rules: \{/);
  dedupe[via](built(DECLARED));
  dedupe[via](built("type Mutation { ship: Int }"));
  expect(warnings).toEqual([]);
});

test("no rule at all is one warning under observe, and in a schema that only middleware has met", async () => {
  const observed = setUp({ mode: "observe" });
  observed.dedupe.apply(built(PLAIN));
  observed.dedupe.check(built(PLAIN));
  const unchecked = setUp();
  expect(await unchecked.middleware(built(PLAIN), "logIn")).toEqual([1]);
  expect([observed.warnings, unchecked.warnings]).toEqual([["NO_RULES"], ["NO_RULES"]]);
});

test("one schema without rules, among others that have some, is no cause for a warning", async () => {
  const { dedupe, warnings, middleware } = setUp();
  const bare = built("type Mutation { ship: Int }");
  dedupe.check([bare, built(DECLARED)]);
  dedupe.check(built(DECLARED));
  expect(await middleware(bare, "ship", "ship")).toEqual([1, 2]);
  expect(warnings).toEqual([]);
});

test("with the idempotencyKey option, a field that has no keys and takes no key is a mistake", () => {
  const { dedupe } = setUp({ idempotencyKey: () => "key" });
  const check = () =>
    dedupe.check(
      built(`type Mutation {
      ignores: Int @dedupe
      listed(n: Int): Int @dedupe(keys: ["n"])
      header: Int @dedupe(idempotency: OPTIONAL, ttlMs: 0, onDuplicate: REPLAY)
      argument(key: ID): Int @dedupe(idempotencyKey: "key")
    }`),
    );
  expect(check).toThrow(/1 mistake.*\n- Mutation.ignores: .*idempotency: OPTIONAL.*idempotency: NONE.*$/);
});

test("a field that takes a key needs the caller option, and says in its description whether it must", () => {
  const schema = built(`type Mutation {
    may(n: Int): Int @dedupe(keys: ["n"], idempotency: OPTIONAL)
    must(key: ID): Int @dedupe(idempotency: REQUIRED, idempotencyKey: "key")
  }`);
  const idempotencyKey = () => "key";
  expect(() => setUp({ idempotencyKey, caller: undefined }).dedupe.check(schema)).toThrow(
    "Mutation.may: it can replay results, so createDedupe needs the caller option",
  );
  const hidden = setUp({ idempotencyKey }).dedupe.apply(schema, { hideDefinition: true });
  const { may, must } = hidden.getMutationType().getFields();
  expect(may.description).toContain("With an idempotency key, only a retry");
  expect(must.description).toContain("A call must send an idempotency key (`key`)");
  expect(hidden.getType("DedupeIdempotency")).toBeUndefined();
});

test("a schema that declares the definition of 0.2 still works, alone or beside today's", async () => {
  const released = typeDefs.replace(/^.*\n {2}idempotency: .*\n/m, "").replace(/"Whether a call must.*/s, "");
  expect(released).not.toContain("DedupeIdempotency");
  for (const definitions of [[released], [typeDefs, released]]) {
    const schema = makeExecutableSchema({ typeDefs: [...definitions, "type Query { ok: Int }", DECLARED] });
    expect(await setUp().apply(schema, ...SAME_N)).toEqual([1, "DUPLICATE"]);
  }
});
