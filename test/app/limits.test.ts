import { getIntrospectionQuery } from "graphql";
import { expect, test, vi } from "vitest";
import { CREATE_ORDER, CREATE_USER, codeOf, ITEM, orderOf, startApp } from "./harness.js";

const MAX_INT = 2 ** 31 - 1;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const withItem = (changes) => orderOf({ items: [ITEM, { ...ITEM, ...changes }] });

test.each([
  ["name", CREATE_USER, { name: "" }],
  ["name", CREATE_USER, { name: " \t" }],
  ["name", CREATE_USER, { name: "a".repeat(201) }],
  ["name", CREATE_USER, { name: "😀".repeat(201) }],
  ["name", CREATE_USER, { name: "a\0b" }],
  ["name", CREATE_USER, { name: "a\ud83d" }],
  ["age", CREATE_USER, { age: -1 }],
  ["age", CREATE_USER, { age: 151 }],
  ["input.items", CREATE_ORDER, orderOf({ items: [] })],
  ["input.items", CREATE_ORDER, orderOf({ items: times(1001, () => ITEM) })],
  ["input.items", CREATE_ORDER, withItem({ quantity: 1, unitPriceCents: MAX_INT - 899 })],
  ["input.items", CREATE_ORDER, withItem({ quantity: MAX_INT, unitPriceCents: MAX_INT })],
  ["input.items[1].sku", CREATE_ORDER, withItem({ sku: "" })],
  ["input.items[1].sku", CREATE_ORDER, withItem({ sku: "a".repeat(201) })],
  ["input.items[1].quantity", CREATE_ORDER, withItem({ quantity: 0 })],
  ["input.items[1].unitPriceCents", CREATE_ORDER, withItem({ unitPriceCents: -1 })],
  ["input.note", CREATE_ORDER, orderOf({ note: "a".repeat(2001) })],
  ["input.note", CREATE_ORDER, orderOf({ note: "\0" })],
  ["idempotencyKey", CREATE_ORDER, { ...orderOf(), key: "a".repeat(256) }],
  ["first", "{ users(first: 0) { totalCount } }", {}],
  ["first", "{ orders(first: 501) { totalCount } }", {}],
  ["first", "{ orders(first: 1000000) { totalCount } }", {}],
])("a bad %s is refused by name, before the store is touched (%#)", async (argument, query, variables) => {
  const { graphql, app } = await startApp();
  const acquire = vi.spyOn(app.locks.store, "acquire");
  const answer = await graphql(query, variables);
  expect([answer.status, codeOf(answer), answer.errors[0].message.split(" ")[0]]).toEqual([
    200,
    "BAD_USER_INPUT",
    argument,
  ]);
  expect(acquire).not.toHaveBeenCalled();
});

test("values at the limits are accepted", async () => {
  const { graphql } = await startApp();
  const inline = '{ sku: "A", quantity: 1, unitPriceCents: 0 }'.repeat(1000);
  for (const [query, variables] of [
    [CREATE_USER, { name: "😀".repeat(200), age: 0 }],
    [CREATE_USER, { name: "a", age: 150 }],
    [CREATE_ORDER, withItem({ quantity: 1, unitPriceCents: MAX_INT - 900 })],
    [CREATE_ORDER, { ...orderOf({ note: "😀".repeat(2000) }), key: "k".repeat(255) }],
    [`mutation { createOrder(input: { userId: 1, items: [${inline}] }) { id } }`],
    ["{ users(first: 500) { nodes { id name orders { nodes { id } } } } }"],
    [`{ ${times(100, (index) => `a${index}: user(id: 1) { id }`)} }`],
    [getIntrospectionQuery({ specifiedByUrl: true, inputValueDeprecation: true })],
  ]) {
    expect((await graphql(query, variables)).errors).toBeUndefined();
  }
});

const deep = (levels) =>
  `${"orders(first: 1) { nodes { user { ".repeat(levels)} id ${"} } }".repeat(levels)}`;
const nested = (levels, open, core, close) => open.repeat(levels) + core + close.repeat(levels);
const WIDE = "users(first: 500) { nodes { orders(first: $size) { nodes { id } } } }";
const doubling = times(40, (index) => `fragment F${index} on User { ...F${index + 1} ...F${index + 1} }`);

test.each([
  ["depth is 14", `{ user(id: 1) { ${deep(4)} } }`],
  ["depth is 14", `{ user(id: 1) { ...Deep } } fragment Deep on User { ... on User { ${deep(4)} } }`],
  ["aliases is 101", `{ ${times(101, (index) => `a${index}: __typename`)} }`],
  [
    "aliases is 102",
    `{ a: user(id: 1) { ...F } b: user(id: 2) { ...F } } fragment F on User { ${times(50, (index) => `a${index}: id`)} }`,
  ],
  ["cost is 501001", `{ ${WIDE.replace("$size", "500")} }`],
  ["cost is 501001", `query ($size: Int = 500) { ${WIDE} }`],
  ["cost is 501001", `query ($size: Int = 1) { ${WIDE} }`, { size: 500 }],
  [
    "cost is",
    "query ($unset: Int) { users { nodes { orders(first: $unset) { nodes { user { orders { nodes { id } } } } } } } }",
  ],
  ["cost is", `{ user(id: 1) { ...F0 } } ${doubling} fragment F40 on User { id }`],
  ["14001 selections", `{ user(id: 1) { ${"id ".repeat(14_000)} } }`],
  ["repeats fields or fragments too often", `{ user(id: 1) { ${"id ".repeat(998)} } }`],
  ["repeats fields or fragments too often", `{ ${"user(id: 1) { id } ".repeat(499)} }`],
  ["more than 100 deep", nested(101, "{ user ", "", "}")],
  ["more than 100 deep", nested(4900, "{ a ", "", "}")],
  ["more than 100 deep", `{ ${nested(900, "... { ", "__typename", "}")} }`],
  ["more than 100 deep", `{ user(id: ${nested(7000, "[", "1", "]")}) { id } }`],
  ["more than 100 deep", `{ user(id: ${nested(3500, "{ a: ", "1", "}")}) { id } }`],
  ["more than 100 deep", `query ($id: ${nested(7000, "[", "ID", "]")}) { user(id: $id) { id } }`],
  ["more than 100 deep", `{ user(id: ${"[".repeat(500_000)}`],
  ["Unterminated string", `{ user(id: "${"[".repeat(200)}`],
  ["15000 tokens", `{ ${"__typename ".repeat(15_000)} }`],
])("an operation is refused before it runs: %s (%#)", async (complaint, query, variables?) => {
  const { graphql } = await startApp();
  const { status, data, errors } = await graphql(query, variables);
  expect([status, data]).toEqual([400, undefined]);
  expect(errors).toMatchObject([{ message: expect.stringContaining(complaint) }]);
});

test("brackets in text, a long chain of fragments and deeply nested variables do not overflow the stack", async () => {
  const { graphql, get } = await startApp();
  const chain = times(998, (index) => `fragment F${index} on Query { ...F${index + 1} }`);
  for (const query of [
    `mutation { createUser(name: "${"{[".repeat(100)}", age: 1, sex: OTHER) { id } } # ${"{".repeat(200)}`,
    `{ ${nested(99, "... { ", "__typename", "}")} }`,
    `{ ...F0 } ${chain} fragment F998 on Query { __typename }`,
  ])
    expect((await graphql(query)).errors).toBeUndefined();

  for (const input of [nested(100_000, "[", "1", "]"), nested(100_000, '{"items":', "1", "}")]) {
    const body = `{"query":${JSON.stringify(CREATE_ORDER)},"variables":{"input":${input}}}`;
    const answer = await get("/graphql", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    const { errors } = await answer.json();
    expect([answer.status, errors[0].extensions.code]).toEqual([400, "BAD_USER_INPUT"]);
    expect(errors[0].message).toMatch(/^Variable "\$input" got invalid value/);
  }

  const query = encodeURIComponent(nested(101, "{a", "", "}"));
  const byGet = await get(`/graphql?query=${query}`, { headers: { "apollo-require-preflight": "true" } });
  expect([byGet.status, codeOf(await byGet.json())]).toEqual([400, "GRAPHQL_PARSE_FAILED"]);
});

test("the real number of items counts towards the cost", async () => {
  const { graphql } = await startApp();
  await graphql(CREATE_USER);
  for (let index = 0; index < 3; index++)
    await graphql(CREATE_ORDER, { ...orderOf({ items: times(1000, () => ITEM) }), key: `${index}` });
  const page = (first) =>
    graphql(
      `{ orders(first: ${first}) { nodes { items { ${times(40, (index) => `a${index}: quantity`)} } } } }`,
    );
  expect((await page(2)).errors).toBeUndefined();
  expect((await page(3)).errors).toMatchObject([
    { message: expect.stringMatching(/^first /), extensions: { code: "BAD_USER_INPUT" } },
  ]);
});

test("a body of 1 MiB is read, and one more byte is a 413", async () => {
  const { get } = await startApp();
  const post = (bytes) =>
    get("/graphql", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: '{"query":"{__typename}"}'.padEnd(bytes),
    });
  expect((await post(2 ** 20)).status).toBe(200);
  const refused = await post(2 ** 20 + 1);
  expect([refused.status, codeOf(await refused.json())]).toEqual([413, "BAD_REQUEST"]);
});
