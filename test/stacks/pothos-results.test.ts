// What Pothos puts into results: brands that say an object's type, and the errors plugin's wrapped errors.
import SchemaBuilder, { brandWithType } from "@pothos/core";
import ErrorsPlugin from "@pothos/plugin-errors";
import { graphql } from "graphql";
import { expect, onTestFinished, test } from "vitest";
import { claimOf, createDedupe, memoryStore } from "../../src/dedupe/index.js";

class Parcel {}

/** `field(types)` gives the options of the one mutation, `buy`. */
function shop(field) {
  const builder = new SchemaBuilder({ plugins: [ErrorsPlugin] });
  const id = (t) => ({ id: t.exposeInt("id") });
  const Order = builder.objectRef("Order").implement({ fields: id });
  builder.objectType(Parcel, { name: "Parcel", fields: id });
  const Thing = builder.unionType("Thing", { types: [Order, Parcel] });
  builder.objectType(Error, { name: "Problem", fields: (t) => ({ message: t.exposeString("message") }) });
  builder.queryType({ fields: (t) => ({ ok: t.boolean({ resolve: () => true }) }) });
  const extensions = { directives: { dedupe: { onDuplicate: "REPLAY" } } };
  builder.mutationType({ fields: (t) => ({ buy: t.field({ extensions, ...field({ Order, Thing }) }) }) });

  const warnings = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event.code);
  const dedupe = createDedupe({ authorize: false, store: memoryStore(), caller: () => "ann", onEvent });
  onTestFinished(() => dedupe.close());
  const schema = dedupe.apply(builder.toSchema());
  async function call(selection) {
    const { data, errors } = await graphql({
      schema,
      source: `mutation { buy ${selection} }`,
      contextValue: {},
    });
    return errors ? (errors[0].extensions.code ?? errors[0].message) : data.buy;
  }
  return { call, warnings };
}

test.each([
  ["name", () => "Order", "Order"],
  ["ref", ({ Order }) => Order, "Order"],
  ["class", () => Parcel, "Parcel"],
])("an object that is branded with a type's %s replays as that type", async (_, brandOf, __typename) => {
  let runs = 0;
  const { call, warnings } = shop((types) => ({
    type: types.Thing,
    resolve() {
      const thing = { id: ++runs };
      brandWithType(thing, brandOf(types));
      return thing;
    },
  }));
  const selection = `{ __typename ... on ${__typename} { id } }`;
  expect([await call(selection), await call(selection)]).toEqual(Array(2).fill({ __typename, id: 1 }));
  expect(warnings).toEqual(["ERRORS_AS_DATA"]);
});

const RESULT = "{ ... on Problem { message } ... on MutationBuySuccess { data { id } } }";

test.each([
  ["throws", (error) => Promise.reject(error)],
  ["returns", (error) => error],
])("under the errors plugin, a resolver that %s an error once lets its retry run", async (_, fail) => {
  let runs = 0;
  const { call, warnings } = shop(({ Order }) => ({
    type: Order,
    errors: { types: [Error] },
    resolve: () => (++runs === 1 ? fail(new Error("Sold out")) : { id: runs }),
  }));
  expect([await call(RESULT), await call(RESULT), await call(RESULT)]).toEqual([
    { message: "Sold out" },
    { data: { id: 2 } },
    { data: { id: 2 } },
  ]);
  expect(warnings).toEqual([]);
});

test("under itemErrors, a list of errors alone is a failure", async () => {
  let runs = 0;
  const { call } = shop(({ Order }) => ({
    type: [Order],
    itemErrors: { types: [Error] },
    resolve: () => [++runs === 1 ? new Error("Sold out") : { id: runs }],
  }));
  const items = RESULT.replace("BuySuccess", "BuyItemSuccess");
  expect([await call(items), await call(items), await call(items)]).toEqual([
    [{ message: "Sold out" }],
    [{ data: { id: 2 } }],
    [{ data: { id: 2 } }],
  ]);
});

test("a rejection that the errors plugin catches keeps its code", async () => {
  const { call } = shop(({ Order }) => ({
    type: Order,
    errors: { types: [Error] },
    resolve: (_source, _args, _context, info) => Promise.reject(claimOf(info).duplicate([])),
  }));
  expect(await call(RESULT)).toBe("DUPLICATE");
});

test("a repeat that selects an exposed column which was not loaded gets DUPLICATE, and no null", async () => {
  const { call } = shop(({ Order }) => ({ type: Order, resolve: () => ({}) }));
  await call("{ __typename }");
  expect([await call("{ id }"), await call("{ __typename }")]).toEqual([
    "DUPLICATE",
    { __typename: "Order" },
  ]);
});
