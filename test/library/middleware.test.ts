// The guard as a function, for hosts that put it in their own order.
import { buildSchema, graphql, lexicographicSortSchema, printSchema } from "graphql";
import { expect, onTestFinished, test, vi } from "vitest";
import { claimOf, createDedupe, memoryStore } from "../../src/dedupe/index.js";

const SDL = `type Query { ok: Int }  type Mutation {
  add(n: Int): Int @dedupe(keys: ["n"], permanent: true)
  order: Int @dedupe(onDuplicate: REPLAY)
  plain: Int
}`;

function setUp(sdl = SDL, create = createDedupe) {
  const warnings = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event.code);
  const dedupe = create({ store: memoryStore(), caller: () => "ann", authorize: false, onEvent });
  onTestFinished(() => dedupe.close());
  let runs = 0;
  const resolve = vi.fn(() => ++runs);
  const guarded = (...call) => dedupe.middleware(resolve, ...call);
  return { dedupe, warnings, resolve, guarded, schema: buildSchema(dedupe.typeDefs + sdl) };
}

async function call(schema, fieldResolver, field, contextValue = {}) {
  const source = `mutation { it: ${field} }`;
  const { data, errors } = await graphql({ schema, source, fieldResolver, contextValue });
  return errors ? (errors[0].extensions.code ?? errors[0].message) : data.it;
}

async function twice(schema, fieldResolver, field = "add(n: 1)") {
  return [await call(schema, fieldResolver, field), await call(schema, fieldResolver, field)];
}

test("it guards the fields with the directive, and passes the others straight through", async () => {
  const { schema, guarded } = setUp();
  const spy = vi.fn(guarded);
  expect(await twice(schema, spy, "plain")).toEqual([1, 2]);
  expect(spy).toHaveLastReturnedWith(2);
  expect(await twice(schema, guarded)).toEqual([3, "DUPLICATE"]);
  expect(await twice(schema, guarded, "order")).toEqual([4, 4]);
});

test("the resolver gets the call's own arguments, and its claim", async () => {
  const { schema, guarded, resolve } = setUp();
  const spy = vi.fn(guarded);
  resolve.mockImplementation((_source, _args, _context, info) => (claimOf(info).signal.aborted ? 0 : 7));
  expect(await call(schema, spy, "add(n: 1)")).toBe(7);
  for (const [index, given] of spy.mock.calls[0].entries()) expect(resolve.mock.calls[0][index]).toBe(given);
});

test("authorisation around it runs before a replay", async () => {
  const { schema, guarded } = setUp();
  const authorised = (source, args, context, info) =>
    context.allowed ? guarded(source, args, context, info) : new Error("Forbidden");
  expect(await call(schema, authorised, "order", { allowed: true })).toBe(1);
  expect(await call(schema, authorised, "order", { allowed: false })).toBe("Forbidden");
});

test("check throws the mistakes, warns, registers the fields and wraps nothing", async () => {
  const { dedupe, schema, warnings, resolve } = setUp();
  const faulty = buildSchema(dedupe.typeDefs + SDL.replace('["n"]', '["m"]'));
  expect(() => dedupe.check(faulty)).toThrow('Mutation.add: path "m" is unknown');
  dedupe.check(schema);
  expect(warnings).toEqual(["PERMANENT_IN_MEMORY"]);
  expect(await dedupe.inspect("Mutation.add", { n: 1 })).toMatchObject([{ state: "free" }]);
  expect(await twice(schema, resolve)).toEqual([1, 2]);
});

test("without check, the first use checks, and no resolver runs while there is a mistake", async () => {
  const { schema, guarded } = setUp(SDL.replace('["n"]', '["m"]'));
  const mistake = expect.stringContaining('path "m" is unknown');
  expect(await twice(schema, guarded)).toEqual([mistake, mistake]);
});

test("a schema is read once, not on each call", async () => {
  const { schema, guarded } = setUp();
  await call(schema, guarded, "plain");
  const getFields = vi.spyOn(schema.getQueryType(), "getFields");
  expect(await twice(schema, guarded)).toEqual([2, "DUPLICATE"]);
  expect(getFields).not.toHaveBeenCalled();
});

test.each([
  ["keeps", lexicographicSortSchema],
  ["drops", (schema) => buildSchema(printSchema(schema))],
])("a host may serve a copy of the checked schema that %s the directives", async (_, copy) => {
  const { dedupe, schema, guarded, warnings } = setUp();
  dedupe.check(schema);
  expect(await twice(copy(schema), guarded)).toEqual([1, "DUPLICATE"]);
  expect(await dedupe.forget("Mutation.add", { n: 1 })).toHaveLength(1);
  expect(warnings).toEqual(["PERMANENT_IN_MEMORY"]);
});

test("two schemas each follow their own directives", async () => {
  const { dedupe, schema, guarded } = setUp();
  const other = buildSchema(dedupe.typeDefs + SDL.replace(/@dedupe\(keys.*/, ""));
  dedupe.check(schema);
  expect(await twice(other, guarded)).toEqual([1, 2]);
});

async function otherCopy() {
  vi.resetModules();
  return (await import("../../src/dedupe/index.js")).createDedupe;
}

test.each([
  ["the same copy of the library", async () => createDedupe],
  ["another copy", otherCopy],
])("a field is guarded once when %s guards it again", async (_, load) => {
  const inner = setUp();
  const store = memoryStore();
  const [one, other] = [createDedupe, await load()].map((create) =>
    create({ store, caller: () => "ann", onEvent() {} }),
  );
  const nested = (...outer) =>
    one.middleware((...call) => other.middleware(inner.resolve, ...call), ...outer);
  expect(await twice(inner.schema, nested)).toEqual([1, "DUPLICATE"]);
});

test("a wrapper that calls it twice with one info is guarded both times", async () => {
  const { schema, guarded } = setUp();
  const repeating = async (...call) => (await guarded(...call)) + (await guarded(...call));
  expect(await call(schema, repeating, "add(n: 1)")).toBe("DUPLICATE");
});

test.each([[false], [true]])(
  "it throws on a field that any copy's apply has wrapped (hideDefinition: %s)",
  async (hideDefinition) => {
    const { schema, guarded, resolve } = setUp();
    schema.getMutationType().getFields().order.resolve = guarded;
    const applied = setUp(SDL, await otherCopy()).dedupe.apply(schema, { hideDefinition });
    const error = expect.stringMatching(/^Mutation.order is guarded by dedupe.apply.*dedupe.check/);
    expect(await twice(applied, undefined, "order")).toEqual([error, error]);
    expect(resolve).not.toHaveBeenCalled();
  },
);
