import { expect, test } from "vitest";
import { CREATE_ORDER, CREATE_USER, codeOf, orderOf, startApp } from "./harness.js";

async function shop(env = {}) {
  const { graphql } = await startApp(env);
  await graphql(CREATE_USER);
  return {
    graphql,
    order: (key, headers = {}) => graphql(CREATE_ORDER, orderOf(), { "idempotency-key": key, ...headers }),
    count: async () => (await graphql("{ orders { totalCount } }")).data.orders.totalCount,
  };
}

const idOf = (answer) => answer.data.createOrder.id;

test("a key is the same bare, quoted, and as an argument", async () => {
  const { graphql, order } = await shop();
  const spellings = [
    ["abc", '"abc"', '"abc";v=1'],
    ['"8e03978e-40d5"', "8e03978e-40d5"],
    ['"say \\"hi\\" \\\\"', 'say "hi" \\'],
    ["a,b", '"a,b"'],
    [`"${"k".repeat(255)}"`, "k".repeat(255)],
  ];
  for (const [index, keys] of spellings.entries()) {
    for (const key of keys) expect([key, idOf(await order(key))]).toEqual([key, `${index + 1}`]);
  }
  expect(idOf(await graphql(CREATE_ORDER, { ...orderOf(), key: "8e03978e-40d5" }))).toBe("2");
  expect(codeOf(await order('""'))).toBe("BAD_USER_INPUT");
});

test("a key that is sent twice is refused, however the two were joined", async () => {
  const { order, count } = await shop();
  for (const keys of [["abc", "abc"], ["abc", "def"], ['"abc"', '"abc"'], "abc,abc", '"abc","def"']) {
    const { status, errors } = await order(keys);
    expect([status, errors]).toMatchObject([
      400,
      [{ message: expect.stringContaining("must be sent once"), extensions: { code: "BAD_REQUEST" } }],
    ]);
  }
  expect(await count()).toBe(0);
});

test("a caller's header that is sent twice is refused, and one that holds a comma is not", async () => {
  const { order, count } = await shop({ CALLER_HEADER: "X-User" });
  expect(codeOf(await order("abc", { "x-user": ["7", "7"] }))).toBe("BAD_REQUEST");
  expect(codeOf(await order('"abc"'))).toBe("CALLER_REQUIRED");
  expect(idOf(await order("abc", { "x-user": "CN=Ada, O=Shop" }))).toBe("1");
  expect(await count()).toBe(1);
});
