// A resolver that loads only the selected columns, and a repeat that selects others.
import { buildSchema, defaultFieldResolver } from "graphql";
import { expect, test } from "vitest";
import { guarded } from "./harness.js";

const SDL = `
interface Noted { note: String }
type Order implements Noted { id: Int  note: String  total: Int  parent: Order  lines: [Order] }
type Refusal implements Noted { note: String  reason: String }
type Payload { order: Order  clientMutationId: String }
type Mutation {
  order: Order @dedupe(onDuplicate: REPLAY)
  noted: Noted @dedupe(onDuplicate: REPLAY)
  payload(clientMutationId: String): Payload @dedupe(onDuplicate: REPLAY)
}`;

class Entity {
  id = 1;
  note = undefined;
  get total() {
    return 5;
  }
}

const serving = (result, options) => guarded(SDL, { resolve: () => result, classes: { Entity }, ...options });

test.each([
  ["a column", { id: 1 }, "order { id }", "order { id note }", "note"],
  ["an entity's column", new Entity(), "order { id }", "order { note }", "note"],
  ["a relation", { id: 1 }, "order { id }", "order { parent { id } }", "parent"],
  [
    "a column of one item",
    { lines: [{ note: "a" }, {}] },
    "order { id }",
    "order { lines { note } }",
    "lines.note",
  ],
  ["a column at another depth", { parent: {} }, "order { note }", "order { parent { note } }", "parent.note"],
  ["a skipped column", { id: 1 }, "order { id note @skip(if: true) }", "order { id: note }", "note"],
  ["a fragment's column", { __typename: "Order" }, "noted { note }", "noted { ... on Order { id } }", "id"],
])("a repeat that selects %s which was not loaded gets DUPLICATE", async (_, result, first, repeat, path) => {
  const { call, events, runs } = serving(result);
  const answer = await call(first);
  expect([await call(repeat), await call(first), runs.length]).toEqual(["DUPLICATE", answer, 1]);
  expect(events("warning")).toMatchObject([
    { code: "RESULT_NOT_REPLAYED", message: expect.stringContaining(` ${path},`) },
  ]);
});

test.each([
  ["that was loaded", { id: 1, note: "a" }, "order { id }", "order { note }", { note: "a" }],
  ["that is null", { note: null }, "order { id }", "order { note }", { note: null }],
  ["that was set to undefined", { note: undefined }, "order { id }", "order { note }", { note: null }],
  ["that the first call found absent too", {}, "order { a: note }", "order { b: note }", { b: null }],
  ["that a getter gives", new Entity(), "order { id }", "order { total }", { total: 5 }],
  ["of another type", { __typename: "Order" }, "noted { note }", "noted { ... on Refusal { reason } }", {}],
  [
    "beneath an own getter",
    {
      get parent() {
        return {};
      },
    },
    "order { parent { note } }",
    "order { parent { note } }",
    { parent: { note: null } },
  ],
  ["of a null relation", { parent: null }, "order { id }", "order { parent { note } }", { parent: null }],
  [
    "that is its own clientMutationId",
    { order: null },
    "payload { order { id } }",
    'payload(clientMutationId: "b") { clientMutationId }',
    { clientMutationId: "b" },
  ],
])("a repeat may select a member %s", async (_, result, first, repeat, expected) => {
  const { call, runs } = serving(result);
  await call(first);
  expect([await call(repeat), runs.length]).toEqual([expected, 1]);
});

test("a field with a resolver of its own is resolved afresh, with all beneath it", async () => {
  const resolvers = { Order: { total: () => 5, parent: ({ parent }) => ({ ...parent, note: "loaded" }) } };
  const { call } = serving({ parent: { id: 2 } }, { resolvers });
  await call("order { id }");
  expect(await call("order { total parent { note } }")).toEqual({ total: 5, parent: { note: "loaded" } });
});

test("a server that wraps every resolver in place, as Apollo does, changes nothing", async () => {
  const { call, schema } = serving({ id: 1 });
  for (const field of Object.values(schema.getType("Order").getFields()))
    field.resolve = (...args) => defaultFieldResolver(...args);
  await call("order { id }");
  expect(await call("order { note }")).toBe("DUPLICATE");
});

test("the result of run answers every selection, and run takes every result", async () => {
  const run = ({ dedupe }) => dedupe.run("Mutation.order", {}, { caller: "ann" }, () => ({ id: 2 }));
  const [ranFirst, askedFirst] = [serving({ id: 1 }), serving({ id: 1 })];
  await run(ranFirst);
  expect(await ranFirst.call("order { id note }")).toEqual({ id: 2, note: null });
  await askedFirst.call("order { id }");
  expect(await run(askedFirst)).toEqual({ id: 1 });
});

test("what a codec decodes is not judged", async () => {
  const { call } = serving(
    { id: 1 },
    { codec: { encode: ({ id }) => ({ id }), decode: ({ id }) => ({ id, note: "a" }) } },
  );
  await call("order { id }");
  expect(await call("order { note total }")).toEqual({ note: "a", total: null });
});

test("a field with a resolver replays, though another schema's field of that name has none", async () => {
  const { dedupe, call } = serving({ id: 1 }, { resolvers: { Order: { total: () => 5 } } });
  const admin =
    "type Query { order: Order }  type Order { total: Int }  type Mutation { close: Order @dedupe }";
  dedupe.apply(buildSchema(dedupe.typeDefs + admin));
  expect([await call("order { id }"), await call("order { total }")]).toEqual([{ id: 1 }, { total: 5 }]);
});
