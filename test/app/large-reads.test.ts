// Reads of many rows: none outlives its request, and none holds up small requests.
import Sqlite from "better-sqlite3";
import { expect, test, vi } from "vitest";
import { query } from "../support/postgres.js";
import { SMALL_HEAP, startServer } from "../support/server.js";
import { until } from "../support/until.js";
import { CREATE_ORDER, CREATE_USER, codeOf, onEachDialect, orderOf, startApp } from "./harness.js";

const ITEMS = "items { sku quantity unitPriceCents }";
const VALID = `{ orders(first: 25) { nodes { ${ITEMS} } } }`;
const TOO_COSTLY = `{ orders(first: 50) { nodes { ${ITEMS} } } }`;
const times = (count, make) => Array.from({ length: count }, make);

async function execute(url, sql) {
  if (url.startsWith("postgres")) await query(url, sql);
  else new Sqlite(url).exec(sql).close();
}

/** One user, with 40 orders of 1,000 items. */
async function fill(server, url) {
  await server.graphql(CREATE_USER);
  const numbers = (last) =>
    `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${last})`;
  await execute(
    url,
    `${numbers(40)} insert into orders (user_id, item_count, total_cents, note, created_at)
       select 1, 1000, 1000, 'note', (select created_at from users) from n;
     ${numbers(1000)} insert into order_items select id, i, 'TEA', 1, 1 from orders, n`,
  );
}

onEachDialect((newDatabase) => {
  async function startWatched() {
    const env = await newDatabase();
    const server = await startApp(env);
    await fill(server, env.DATABASE_URL);
    const { orders } = server.app.database;
    const { itemsOf } = orders;
    const reads = { running: 0, orders: 0 };
    vi.spyOn(orders, "itemsOf").mockImplementation((ids) => {
      reads.running++;
      reads.orders += ids.length;
      return itemsOf(ids).finally(() => reads.running--);
    });
    return { ...server, reads };
  }

  test.each([
    ["its cost", TOO_COSTLY],
    [
      "a bad argument beside it",
      `{ orders(first: 25) { nodes { ${ITEMS} user { orders(first: 0) { totalCount } } } } }`,
    ],
  ])("a query that is refused for %s leaves no read behind", async (_, refused) => {
    const { graphql, reads } = await startWatched();
    expect(codeOf(await graphql(refused))).toBe("BAD_USER_INPUT");
    const { running, orders } = reads;
    expect(running).toBe(0);
    expect(orders).toBeLessThan(10);
    // This one goes through the queue, behind anything that was left in it.
    expect((await graphql(VALID)).errors).toBeUndefined();
    expect(reads.orders).toBe(orders + 25);
  });

  test("a small heap outlives many refused queries, and the process outlives their failed reads", async () => {
    const env = await newDatabase();
    const server = await startServer({ ...env, ...SMALL_HEAP });
    await fill(server, env.DATABASE_URL);
    const answers = await Promise.all(times(20, () => server.graphql(TOO_COSTLY)));
    expect(answers.map(codeOf)).toEqual(times(20, () => "BAD_USER_INPUT"));

    await execute(env.DATABASE_URL, "alter table order_items rename to gone");
    expect(codeOf(await server.graphql(TOO_COSTLY))).toBe("BAD_USER_INPUT");
    expect(codeOf(await server.graphql(VALID))).toBe("INTERNAL_SERVER_ERROR");
    expect(await server.stop()).toBe(0);
  });

  test("a health check and a small order pass large reads, which are all answered in full", async () => {
    const { graphql, get, reads } = await startWatched();
    const large = times(6, () => graphql(VALID));
    await until(() => reads.orders > 0, { intervalMs: 0 });
    expect((await get("/healthz")).status).toBe(200);
    expect((await graphql(CREATE_ORDER, orderOf())).errors).toBeUndefined();
    expect(reads.orders).toBeLessThan(6 * 25);
    for (const { data } of await Promise.all(large))
      expect(data.orders.nodes.flatMap(({ items }) => items)).toHaveLength(25_000);
  });
});
