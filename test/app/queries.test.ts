import { expect, test, vi } from "vitest";
import { CREATE_ORDER, CREATE_USER, ITEM, onEachDialect, orderOf, startApp } from "./harness.js";

onEachDialect((newDatabase) => {
  /** Four users. User 1 has the orders 1, 4 and 7, user 2 has 2 and 5, user 3 has 3 and 6, and user 4 has none. */
  async function shop() {
    const server = await startApp(await newDatabase());
    for (let age = 1; age <= 4; age++) await server.graphql(CREATE_USER, { name: `User ${age}`, age });
    for (let id = 1; id <= 7; id++) {
      await server.graphql(
        CREATE_ORDER,
        orderOf({ userId: `${((id - 1) % 3) + 1}`, items: [{ ...ITEM, sku: `SKU ${id}` }] }),
      );
    }
    return server;
  }

  /** From now on, the names of the repositories' calls. Each is one query. */
  function recordQueries({ users, orders }) {
    const spies = Object.entries({ users, orders }).flatMap(([table, repository]) =>
      Object.keys(repository).map((method) => [`${table}.${method}`, vi.spyOn(repository, method)]),
    );
    return () => spies.flatMap(([name, spy]) => spy.mock.calls.map(() => name)).sort();
  }

  test("a row is found by its id, and any other id is null", async () => {
    const { graphql } = await shop();
    const { data } = await graphql(`{
      user(id: 2) { name age sex createdAt }
      order(id: 5) { user { id } items { sku quantity unitPriceCents } totalCents note createdAt }
      noUser: user(id: "two") { id }
      noOrder: order(id: 8) { id }
    }`);
    const createdAt = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]{12}Z$/);
    expect(data).toEqual({
      user: { name: "User 2", age: 2, sex: "FEMALE", createdAt },
      order: {
        user: { id: "2" },
        items: [{ ...ITEM, sku: "SKU 5" }],
        totalCents: 900,
        note: null,
        createdAt,
      },
      noUser: null,
      noOrder: null,
    });
  });

  test.each([
    ["users(", 4, ["1,2", "3,4"]],
    ["orders(", 7, ["1,2", "3,4", "5,6", "7"]],
    ["orders(userId: 1,", 3, ["1,4", "7"]],
    ["orders(userId: 4,", 0, [""]],
    ['orders(userId: "",', 0, [""]],
  ])("the cursors of %s...) lead through every row once", async (field, total, expected) => {
    const { graphql } = await shop();
    const query = `query ($after: String) {
      page: ${field} first: 2, after: $after) { totalCount nodes { id } pageInfo { hasNextPage endCursor } }
    }`;
    const pages = [];
    for (let info = { hasNextPage: true, endCursor: null }; info.hasNextPage; ) {
      const { page } = (await graphql(query, { after: info.endCursor })).data;
      expect(page.totalCount).toBe(total);
      pages.push(page.nodes.map(({ id }) => id).join());
      info = page.pageInfo;
    }
    expect(pages).toEqual(expected);
  });

  test("nested fields cost one query for each level, not for each row", async () => {
    const { graphql, app } = await shop();
    const queries = recordQueries(app.database);
    const { data } = await graphql(
      "{ users { nodes { orders(first: 2) { totalCount nodes { items { sku } user { id } } } } } }",
    );
    const summary = ({ orders }) => [
      orders.totalCount,
      ...orders.nodes.map(({ items, user }) => `${items[0].sku} of ${user.id}`),
    ];
    expect(data.users.nodes.map(summary)).toEqual([
      [3, "SKU 1 of 1", "SKU 4 of 1"],
      [2, "SKU 2 of 2", "SKU 5 of 2"],
      [2, "SKU 3 of 3", "SKU 6 of 3"],
      [0],
    ]);
    expect(queries()).toEqual([
      "orders.countOfUsers",
      "orders.itemsOf",
      "orders.listOfUsers",
      "users.byIds",
      "users.list",
    ]);
  });

  test("pages of different sizes in one batch keep their own sizes", async () => {
    const { graphql } = await shop();
    const { data } = await graphql(
      "{ user(id: 1) { one: orders(first: 1) { nodes { id } } all: orders(first: null) { nodes { id } } } }",
    );
    expect([data.user.one.nodes.length, data.user.all.nodes.length]).toEqual([1, 3]);
  });

  test("the table is counted only when asked, and once however often it is asked", async () => {
    const { graphql, app } = await shop();
    const queries = recordQueries(app.database);
    await graphql("{ orders { nodes { id } pageInfo { hasNextPage } } }");
    expect(queries()).toEqual(["orders.list"]);
    expect((await graphql("{ orders { a: totalCount b: totalCount } }")).data.orders).toEqual({ a: 7, b: 7 });
    expect(queries()).toEqual(["orders.count", "orders.list", "orders.list"]);
  });

  test("a cursor that is made up, or from another table, is refused by name", async () => {
    const { graphql } = await shop();
    const { endCursor } = (await graphql("{ users { pageInfo { endCursor } } }")).data.users.pageInfo;
    for (const after of [endCursor, "3", "not a cursor"]) {
      const { errors } = await graphql("query ($after: String) { orders(after: $after) { totalCount } }", {
        after,
      });
      expect(errors).toMatchObject([
        { message: expect.stringMatching(/^after /), extensions: { code: "BAD_USER_INPUT" } },
      ]);
    }
  });
});
