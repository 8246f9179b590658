// The guard on schemas that delegate: @graphql-tools/stitch, and graphql-modules's schema for Apollo.
import { delegateToSchema } from "@graphql-tools/delegate";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { stitchSchemas } from "@graphql-tools/stitch";
import { GraphQLScalarType, graphql, parse } from "graphql";
import { createApplication, createModule } from "graphql-modules";
import { describe, expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";

const SDL = `
scalar Moment
input BuyInput { clientMutationId: String }
interface Thing { id: ID! }
type Line implements Thing { id: ID!  sku: String }
type Order implements Thing {
  id: ID!  total: Int  eta: Int!  due: Int!  note: String  at: Moment  clientMutationId: String
  price(times: Int = 1): Int
  lines: [Thing]
}
type Query { ok: Boolean }
type Mutation {
  buy(input: BuyInput, fails: Boolean): Order @dedupe(onDuplicate: REPLAY)
  buyAll: [Order] @dedupe(onDuplicate: REPLAY)
}`;

const Moment = new GraphQLScalarType({
  name: "Moment",
  serialize: (date) => date.toISOString(),
  parseValue: (text) => new Date(text),
});

function fail() {
  throw new Error("failed");
}

function shop(build) {
  const warnings = [];
  const writes = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event);
  const dedupe = createDedupe({ authorize: false, store: memoryStore(), caller: () => "ann", onEvent });
  onTestFinished(() => dedupe.close());
  const buy = (_, { input, fails }) => {
    writes.push(input);
    if (fails) fail();
    return { id: writes.length, total: 5, at: new Date(0), lines: [{ id: 9, sku: "tea" }], ...input };
  };
  const resolvers = {
    Moment,
    Thing: { __resolveType: () => "Line" },
    Order: { eta: fail, due: fail, note: fail, price: ({ total }, { times }) => total * times },
    Mutation: { buy, buyAll: () => [buy(null, {})] },
  };
  const schema = build({ typeDefs: parse(dedupe.typeDefs + SDL), resolvers }, dedupe);
  async function call(field, variableValues) {
    const source = field.startsWith("mutation") ? field : `mutation { ${field} }`;
    const { data, errors } = await graphql({ schema, source, variableValues, contextValue: {} });
    return errors ? (errors[0].extensions.code ?? errors[0].message) : Object.values(data)[0];
  }
  return { call, writes, warnings, codes: () => [...new Set(warnings.map(({ code }) => code))] };
}

const stitched = (parts, more) => stitchSchemas({ subschemas: [makeExecutableSchema(parts)], ...more });
const application = (parts, more) =>
  createApplication({ modules: [createModule({ id: "shop", ...parts })], ...more });

/** Its resolvers throw the error that a gateway's would return. */
function throwing(parts) {
  const schema = makeExecutableSchema(parts);
  async function forward(_source, args, context, info) {
    const answer = await delegateToSchema({ schema, args, context, info });
    if (answer instanceof Error) throw answer;
    return answer;
  }
  return stitchSchemas({ subschemas: [schema], resolvers: { Mutation: { buy: forward, buyAll: forward } } });
}

describe.each([
  ["a stitched schema", stitched],
  ["a resolver that delegates and throws", throwing],
  ["graphql-modules's schema for Apollo", (parts) => application(parts).createSchemaForApollo()],
])("on %s", (_, gateway) => {
  const start = () => shop((parts, dedupe) => dedupe.apply(gateway(parts)));

  test("apply warns that the directive belongs on the subschema", () => {
    expect(start().warnings).toMatchObject([
      {
        code: "GUARDS_A_GATEWAY",
        fields: ["Mutation.buy", "Mutation.buyAll"],
        message: expect.stringContaining("subschema"),
      },
    ]);
  });

  test.each(["buy { id eta }", "a: buy { note eta due }", "buy { id note }", "buyAll { eta }"])(
    "a child's error in %s is not the write's failure",
    async (field) => {
      const { call, writes, codes } = start();
      expect(await call(field)).toContain("failed");
      expect([await call(field), await call(field)]).toEqual(["DUPLICATE", "DUPLICATE"]);
      expect(writes).toHaveLength(1);
      expect(codes()).toContain("RESULT_NOT_STORED");
    },
  );

  test("the write's own error frees the keys", async () => {
    const { call, writes } = start();
    expect([await call("buy(fails: true) { id }"), await call("buy(fails: true) { id }")]).toEqual([
      "failed",
      "failed",
    ]);
    expect(writes).toHaveLength(2);
  });

  test.each([
    "buy { id total at __typename }",
    "buy { sum: total id: total total: id }",
    "buy { one: price two: price(times: 2) }",
    "buy { a: lines { id } b: lines { ... on Line { name: sku } } }",
    "buyAll { sum: total }",
    "mutation { buy { ...Sum } } fragment Sum on Order { sum: total }",
  ])("%s replays as it was answered", async (field) => {
    const { call, writes } = start();
    const first = await call(field);
    expect(first).toBeTypeOf("object");
    expect(await call(field)).toEqual(first);
    expect(writes).toHaveLength(1);
  });

  test("a replay may select less, under other aliases", async () => {
    const { call } = start();
    await call("buy { id sum: total price(times: 2) lines { ... on Line { id sku } } }");
    expect(
      await call(
        "mutation ($n: Int, $more: Boolean!) { buy { total twice: price(times: $n) lines { id } at @include(if: $more) } }",
        { n: 2, more: false },
      ),
    ).toEqual({ total: 5, twice: 10, lines: [{ id: "9" }] });
  });

  test.each(["total", "price(times: 3)", "price", "lines { ... on Line { sku } }", "id: total"])(
    "a replay that selects %s, which the first call did not, is refused",
    async (selection) => {
      const { call, writes, codes } = start();
      await call("buy { id price(times: 2) lines { id } }");
      expect(await call(`buy { ${selection} }`)).toBe("DUPLICATE");
      expect(writes).toHaveLength(1);
      expect(codes()).toContain("RESULT_NOT_REPLAYED");
    },
  );

  test("a replay echoes its own clientMutationId under any alias", async () => {
    const { call } = start();
    await call('buy(input: { clientMutationId: "a" }) { id mine: clientMutationId }');
    expect(await call('buy(input: { clientMutationId: "b" }) { id mine: clientMutationId }')).toEqual({
      id: "1",
      mine: "b",
    });
  });
});

test("a gateway's own field replays if the answer has what it needs", async () => {
  const more = {
    typeDefs: "extend type Order { link: String  double: Int }",
    resolvers: {
      Order: {
        link: { selectionSet: "{ id }", resolve: ({ id }) => `/orders/${id}` },
        double: { selectionSet: "{ total }", resolve: ({ total }) => total * 2 },
      },
    },
  };
  const { call } = shop((parts, dedupe) => dedupe.apply(stitched(parts, more)));
  expect([await call("buy { link }"), await call("buy { link }"), await call("buy { double }")]).toEqual([
    { link: "/orders/1" },
    { link: "/orders/1" },
    "DUPLICATE",
  ]);
});

test("merged types replay what the gateway had fetched, and are refused for the rest", async () => {
  const merged = (fieldName) => ({ selectionSet: "{ id }", fieldName, args: ({ id }) => ({ id }) });
  const stock = {
    schema: makeExecutableSchema({
      typeDefs:
        "type Order { id: ID!  depot: String }  type Line { id: ID!  left: Int }  type Query { order(id: ID!): Order  line(id: ID!): Line }",
      resolvers: {
        Query: { order: (_, { id }) => ({ id, depot: "north" }), line: (_, { id }) => ({ id, left: 3 }) },
      },
    }),
    merge: { Order: merged("order"), Line: merged("line") },
  };
  const { call } = shop((parts, dedupe) =>
    dedupe.apply(
      stitchSchemas({ subschemas: [{ name: "shop", schema: makeExecutableSchema(parts) }, stock] }),
    ),
  );
  const all = "buy { from: depot lines { id ... on Line { left } } }";
  expect(await call(all)).toEqual({ from: "north", lines: [{ id: "9", left: 3 }] });
  expect(await call("buy { depot lines { id } }")).toEqual({ depot: "north", lines: [{ id: "9" }] });
  expect(await call(all)).toBe("DUPLICATE");
});

test("an answer inside the gateway's own payload replays by the same rules", async () => {
  const { call, warnings } = shop((parts, dedupe) => {
    const schema = makeExecutableSchema(parts);
    async function checkOut(_source, _args, context, info) {
      const fieldNodes = info.fieldNodes[0].selectionSet.selections;
      const returnType = info.schema.getType("Order");
      const request = {
        schema,
        fieldName: "buy",
        context,
        returnType,
        info: { ...info, fieldNodes, returnType },
      };
      return { order: await delegateToSchema(request) };
    }
    const typeDefs = `${dedupe.typeDefs} type Receipt { order: Order }  type Mutation { checkOut: Receipt @dedupe(onDuplicate: REPLAY) }`;
    return dedupe.apply(
      stitchSchemas({ subschemas: [schema], typeDefs, resolvers: { Mutation: { checkOut } } }),
    );
  });
  const [narrow, wide] = ["checkOut { order { sum: total } }", "checkOut { order { total at } }"];
  expect(warnings.flatMap(({ field, fields }) => fields ?? field)).not.toContain("Mutation.checkOut");
  expect([await call(narrow), await call(narrow), await call(wide)]).toEqual([
    { order: { sum: 5 } },
    { order: { sum: 5 } },
    "DUPLICATE",
  ]);
});

test.each([
  [
    "a subschema",
    (parts, dedupe) => stitchSchemas({ subschemas: [dedupe.apply(makeExecutableSchema(parts))] }),
  ],
  [
    "graphql-modules's schemaBuilder",
    (parts, dedupe) =>
      application(parts, {
        schemaBuilder: (input) => dedupe.apply(makeExecutableSchema(input)),
      }).createSchemaForApollo(),
  ],
])("applied in %s, any selection replays, and nothing warns", async (_, build) => {
  const { call, writes, warnings } = shop(build);
  expect(await call("buy { id eta }")).toBe("failed");
  expect(await call("buy { sum: total price(times: 3) }")).toEqual({ sum: 5, price: 15 });
  expect([writes.length, warnings]).toEqual([1, []]);
});
