import type { Database, Item, OrderRow, OrderSummary, Range, UserRow } from "../db/repository.js";
import { batched, groupBy, rowsById } from "./batching.js";

/** The reads that a response may need once for each of its rows, as one query for all of them. */
export interface Loaders {
  user(id: number): Promise<UserRow | undefined>;
  order(id: number): Promise<OrderRow | undefined>;
  items(orderId: number): Promise<Item[]>;
  ordersOfUser(page: UserPage): Promise<OrderSummary[]>;
  orderCountOfUser(userId: number): Promise<number>;
  /** Batched too, so that aliases cannot multiply a count of the whole table. */
  total(table: "users" | "orders"): Promise<number>;
}

type UserPage = Range & { readonly userId: number };

const rangeKey = ({ afterId, limit }: Range): string => `${afterId}+${limit}`;

async function loadPages({ orders }: Database, pages: readonly UserPage[]): Promise<OrderSummary[][]> {
  const found = new Map<UserPage, OrderSummary[] | undefined>();
  for (const alike of groupBy(pages, rangeKey).values()) {
    const rows = await orders.listOfUsers(
      alike.map(({ userId }) => userId),
      alike[0] as Range,
    );
    const byUser = groupBy(rows, ({ userId }) => userId);
    for (const page of alike) found.set(page, byUser.get(page.userId));
  }
  return pages.map((page) => found.get(page) ?? []);
}

async function loadTotals(database: Database, tables: readonly ("users" | "orders")[]): Promise<number[]> {
  const totals = { users: 0, orders: 0 };
  for (const table of new Set(tables)) totals[table] = await database[table].count();
  return tables.map((table) => totals[table]);
}

export function createLoaders(database: Database): Loaders {
  const { users, orders } = database;
  const usersById = rowsById(
    (ids) => users.byIds(ids),
    ({ id }) => id,
  );
  const ordersById = rowsById(
    (ids) => orders.byIds(ids),
    ({ id }) => id,
  );
  const countsByUser = rowsById(
    (ids) => orders.countOfUsers(ids),
    ({ userId }) => userId,
  );
  return {
    user: async (id) => (await usersById(id))[0],
    order: async (id) => (await ordersById(id))[0],
    items: rowsById(
      (ids) => orders.itemsOf(ids),
      ({ orderId }) => orderId,
    ),
    ordersOfUser: batched((pages) => loadPages(database, pages)),
    orderCountOfUser: async (userId) => (await countsByUser(userId))[0]?.count ?? 0,
    total: batched((tables) => loadTotals(database, tables)),
  };
}
