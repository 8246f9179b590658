import { expect, test } from "vitest";
import { newSqlitePath } from "../support/database.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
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

test.skipIf(missing("redis"))(
  "a key that version 0.1 stored with its quotes replays: from Redis, from the ledger, and with Redis down",
  async () => {
    const redis = await startRedis();
    const { graphql, order, count } = await shop({ ...redis.env, DATABASE_URL: newSqlitePath() });
    // An argument is taken literally, as the header was, so this stores the same key.
    await graphql(CREATE_ORDER, { ...orderOf(), key: '"abc"' });

    expect(idOf(await order('"abc"'))).toBe("1");
    const changed = await graphql(CREATE_ORDER, orderOf({ note: "other" }), { "idempotency-key": '"abc"' });
    expect(codeOf(changed)).toBe("IDEMPOTENCY_KEY_MISMATCH");
    await redis.flush();
    expect(idOf(await order('"abc"'))).toBe("1");
    await redis.kill();
    expect(idOf(await order('"abc"'))).toBe("1");
    expect([idOf(await order('"new"')), idOf(await order("new")), await count()]).toEqual(["2", "2", 2]);
  },
);
