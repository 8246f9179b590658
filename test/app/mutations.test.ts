import { parse } from "graphql";
import { expect, test } from "vitest";
import { EXAMPLES } from "../../src/app/http/examples.js";
import { readRows } from "../support/database.js";
import {
  CREATE_ORDER,
  CREATE_USER,
  codeOf,
  editedSchema,
  ITEM,
  onEachDialect,
  orderOf,
  startApp,
} from "./harness.js";

onEachDialect((newDatabase) => {
  async function withAda(env = {}) {
    const database = await newDatabase();
    const server = await startApp({ ...database, ...env });
    expect((await server.graphql(CREATE_USER)).data).toEqual({ createUser: { id: "1", name: "Ada" } });
    // Its memory store has seen nothing, as after a wipe of Redis.
    const forgetful = await startApp({ ...database, ...env });
    const rowsIn = async (table) => (await readRows(database.DATABASE_URL, `select * from ${table}`)).length;
    return { ...server, forgetful, rowsIn };
  }

  test.each([
    [{ name: " ＡＤＡ ", sex: "MALE" }, ["name", "age"]],
    [{ name: "Grace" }, ["age", "sex"]],
    [{}, ["name", "age"]],
  ])("the store and the indexes give the same error for a user with %j", async (changes, key) => {
    const { graphql, forgetful, rowsIn } = await withAda();
    const fromStore = await graphql(CREATE_USER, changes);
    expect(fromStore.status).toBe(200);
    expect(fromStore.errors[0].extensions).toEqual({ code: "DUPLICATE", retryable: false, key });
    expect(fromStore.errors[0].message).toContain(key.join(" and "));
    expect((await forgetful.graphql(CREATE_USER, changes)).errors).toEqual(fromStore.errors);
    expect(forgetful.logs.at(-1)).toMatchObject({ msg: "rejected", source: "resolver" });
    expect(await rowsIn("users")).toBe(1);
  });

  test("when both indexes collide, the error follows the directive's order and spelling", async () => {
    const { forgetful } = await withAda(editedSchema('["name,age", "age,sex"]', '["sex, age", "name,age"]'));
    expect((await forgetful.graphql(CREATE_USER)).errors[0].extensions.key).toEqual(["sex", "age"]);
  });

  test("a name that grows eighteenfold when normalised can be indexed", async () => {
    const { graphql } = await withAda();
    const name = "ﷺ".repeat(200);
    expect((await graphql(CREATE_USER, { name, age: 1 })).data.createUser.name).toBe(name);
  });

  test("a repeated order is replayed and marked, by the store and by the ledger", async () => {
    const { graphql, forgetful, rowsIn } = await withAda();
    const first = await graphql(CREATE_ORDER, orderOf({ note: "Ring twice" }));
    expect(first.data.createOrder).toMatchObject({ totalCents: 900, note: "Ring twice" });
    expect([first.headers["idempotent-replayed"], first.extensions]).toEqual([undefined, undefined]);
    for (const send of [graphql, forgetful.graphql]) {
      const again = await send(CREATE_ORDER, orderOf({ note: "Ring twice" }));
      expect(again.data).toEqual(first.data);
      expect(again.headers["idempotent-replayed"]).toBe("true");
      expect(again.extensions).toEqual({ dedupe: { replayed: [["createOrder"]] } });
    }
    expect([await rowsIn("orders"), await rowsIn("order_items")]).toEqual([1, 1]);
  });

  test("of several fields, only the replayed ones are listed, and each sees the writes before it", async () => {
    const { graphql } = await withAda();
    const answer = await graphql(
      `mutation ($input: CreateOrderInput!) {
        a: createOrder(input: $input) { ...Count }
        b: createOrder(input: $input, idempotencyKey: "new") { ...Count }
        c: createOrder(input: $input) { id }
      }
      fragment Count on Order { user { orders { totalCount } } }`,
      orderOf(),
    );
    expect([answer.data.a, answer.data.b].map(({ user }) => user.orders.totalCount)).toEqual([1, 2]);
    expect(answer.extensions).toEqual({ dedupe: { replayed: [["c"]] } });
  });

  test("the largest order is replayed with all of its items", async () => {
    const { graphql } = await withAda();
    const items = Array.from({ length: 1000 }, (_, index) => ({ ...ITEM, sku: `${index}`.padEnd(200, "<") }));
    const query = CREATE_ORDER.replace("totalCents", "items { sku quantity unitPriceCents }");
    await graphql(query, orderOf({ items }));
    expect((await graphql(query, orderOf({ items }))).data.createOrder).toMatchObject({ id: "1", items });
  });

  test("the Idempotency-Key header and the argument are one key", async () => {
    const { graphql, rowsIn } = await withAda();
    const first = await graphql(CREATE_ORDER, orderOf(), { "Idempotency-Key": "one" });
    expect((await graphql(CREATE_ORDER, { ...orderOf(), key: "one" })).data).toEqual(first.data);
    expect(codeOf(await graphql(CREATE_ORDER, orderOf({ note: "x" }), { "Idempotency-Key": "one" }))).toBe(
      "IDEMPOTENCY_KEY_MISMATCH",
    );
    await graphql(CREATE_ORDER, orderOf(), { "Idempotency-Key": "two" });
    expect(await rowsIn("orders")).toBe(2);
  });

  test("with CALLER_HEADER, callers never get each other's orders, and a guest gets none", async () => {
    const { graphql, rowsIn } = await withAda({ CALLER_HEADER: "X-User-Id" });
    const as = (caller) => graphql(CREATE_ORDER, { ...orderOf(), key: "k" }, { "x-user-id": caller });
    const answers = [await as("ann"), await as("bob"), await as("ann")];
    expect(answers.map(({ data }) => data.createOrder.id)).toEqual(["1", "2", "1"]);
    expect([codeOf(await as("")), codeOf(await graphql(CREATE_ORDER, orderOf()))]).toEqual([
      "CALLER_REQUIRED",
      "CALLER_REQUIRED",
    ]);
    expect(await rowsIn("orders")).toBe(2);
  });

  test("an unknown user is NOT_FOUND, and the same order works once the user exists", async () => {
    const { graphql } = await withAda();
    for (const userId of ["2", "", "x", "01", "1.0", "-1", "9".repeat(30), "\0"]) {
      expect(codeOf(await graphql(CREATE_ORDER, orderOf({ userId }))), userId).toBe("NOT_FOUND");
    }
    await graphql(CREATE_USER, { age: 37 });
    expect((await graphql(CREATE_ORDER, orderOf({ userId: "2" }))).errors).toBeUndefined();
  });

  test("with the directives removed, orders repeat and the indexes still name their key", async () => {
    const { graphql, rowsIn } = await withAda(editedSchema(/@dedupe\(.*/g, ""));
    await Promise.all([graphql(CREATE_ORDER, orderOf()), graphql(CREATE_ORDER, orderOf())]);
    expect([await rowsIn("orders"), await rowsIn("dedupe_claims")]).toEqual([2, 0]);
    expect(codeOf(await graphql(CREATE_ORDER, orderOf({ userId: "2" })))).toBe("NOT_FOUND");
    const { errors } = await graphql(CREATE_USER, { sex: "MALE" });
    expect(errors[0].extensions).toEqual({ code: "DUPLICATE", retryable: false, key: ["name", "age"] });
  });

  test("a changed directive changes the behaviour", async () => {
    const { graphql, forgetful } = await withAda(
      editedSchema("onDuplicate: REPLAY", 'keys: ["userId"], message: "One at a time."'),
    );
    await graphql(CREATE_ORDER, orderOf());
    for (const send of [graphql, forgetful.graphql]) {
      const { errors } = await send(CREATE_ORDER, orderOf({ note: "another" }));
      expect(errors).toMatchObject([
        { message: "One at a time.", extensions: { code: "DUPLICATE", key: ["userId"] } },
      ]);
    }
  });

  test("Sandbox's examples do what their comments say", async () => {
    const { graphql } = await startApp(await newDatabase());
    const operations = new Map(
      parse(EXAMPLES).definitions.map(({ name, loc }) => [name.value, EXAMPLES.slice(loc.start, loc.end)]),
    );
    const outcomes = {};
    for (const [name, text] of operations) {
      const answers = [await graphql(text), await graphql(text)];
      outcomes[name] = answers.map(({ errors, extensions }) => {
        const { code = extensions ? "replayed" : "ran", key = [] } = errors?.[0].extensions ?? {};
        return [code, ...key].join(" ");
      });
    }
    expect(outcomes).toEqual({
      CreateUser: ["ran", "DUPLICATE name age"],
      SameNameAndAge: ["DUPLICATE name age", "DUPLICATE name age"],
      SameAgeAndSex: ["DUPLICATE age sex", "DUPLICATE age sex"],
      CreateOrder: ["ran", "replayed"],
      CreateOrderWithKey: ["ran", "replayed"],
      SameKeyOtherOrder: ["IDEMPOTENCY_KEY_MISMATCH", "IDEMPOTENCY_KEY_MISMATCH"],
      WhatWasWritten: ["ran", "ran"],
    });
    expect((await graphql(operations.get("WhatWasWritten"))).data.users.nodes).toMatchObject([
      { orders: { totalCount: 2 } },
    ]);
  });
});
