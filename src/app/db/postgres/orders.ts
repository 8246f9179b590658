import { count, getTableColumns, gt, type Query, sql } from "drizzle-orm";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import { PgDialect } from "drizzle-orm/pg-core";
import type { PostgresLedger } from "../../../dedupe/drizzle.js";
import { unknownUser } from "../../errors.js";
import { rootCause } from "../../log.js";
import type { Item, NewOrder, OrderRepository, OrderRow, OrderSummary, Range } from "../repository.js";
import { isAmong } from "./id-list.js";
import { orderItems, orders, users } from "./tables.js";

const FOREIGN_KEY_VIOLATION = "23503";

const { note, ...shortColumns } = getTableColumns(orders);
const SUMMARY = { ...shortColumns, noteBytes: sql<number | null>`octet_length(${note})`.as("note_bytes") };

type Transaction = Parameters<Parameters<NodePgDatabase["transaction"]>[0]>[0];
/** The pool, or a transaction. */
type Connection = Pick<NodePgDatabase, "_">;

/** One statement, and so one round trip, for the order and its items. */
function insertStatement(): Query {
  const value = sql.placeholder;
  return new PgDialect().sqlToQuery(sql`
    with placed as (
      insert into ${orders} (user_id, item_count, total_cents, note, created_at)
      values (${value("userId")}, ${value("itemCount")}, ${value("totalCents")}, ${value("note")}, ${value("createdAt")})
      returning id
    )
    insert into ${orderItems} (order_id, position, sku, quantity, unit_price_cents)
    select id, generate_series(0, ${value("itemCount")}::int - 1),
      unnest(${value("skus")}::text[]), unnest(${value("quantities")}::int[]), unnest(${value("prices")}::int[])
    from placed returning order_id as id`);
}

async function write(
  db: Connection,
  statement: Query,
  name: string | undefined,
  order: NewOrder,
  items: readonly Item[],
): Promise<OrderRow> {
  // Drizzle's own `prepare` ties a statement to the pool, or builds its text anew for each transaction.
  const prepared = db._.session.prepareQuery<{
    execute: { rows: { id: string }[] };
    all: never;
    values: never;
  }>(statement, undefined, name, false);
  try {
    const { rows } = await prepared.execute({
      ...order,
      skus: items.map(({ sku }) => sku),
      quantities: items.map(({ quantity }) => quantity),
      prices: items.map(({ unitPriceCents }) => unitPriceCents),
    });
    return { id: Number(rows[0]?.id), ...order };
  } catch (error) {
    throw rootCause(error).code === FOREIGN_KEY_VIOLATION ? unknownUser() : error;
  }
}

async function listOfUsers(
  db: NodePgDatabase,
  userIds: readonly number[],
  { afterId, limit }: Range,
): Promise<OrderSummary[]> {
  // Only the index on both columns can serve this range. Given `user_id = ...`, the planner may walk the
  // primary key, and with it every other user's orders.
  const page = db
    .select(SUMMARY)
    .from(orders)
    .where(
      sql`(${orders.userId}, ${orders.id}) > (${users.id}, ${afterId}) and ${orders.userId} <= ${users.id}`,
    )
    .orderBy(orders.userId, orders.id)
    .limit(limit)
    .as("page");
  const { id, userId, itemCount, totalCents, createdAt, noteBytes } = page;
  return db
    .select({ id, userId, itemCount, totalCents, createdAt, noteBytes })
    .from(users)
    .crossJoinLateral(page)
    .where(isAmong(users.id, userIds))
    .orderBy(page.id);
}

export function postgresOrders(
  db: NodePgDatabase,
  ledger: PostgresLedger<Transaction>,
  mayPrepare: () => boolean,
): OrderRepository {
  const statement = insertStatement();
  return {
    insert(order, items, info) {
      const insertIn = (connection: Connection): Promise<OrderRow> =>
        write(connection, statement, mayPrepare() ? "insert_order" : undefined, order, items);
      return info ? ledger.once(info, insertIn) : insertIn(db);
    },
    byIds: (ids) => db.select().from(orders).where(isAmong(orders.id, ids)).execute(),
    list: ({ afterId, limit }) =>
      db.select(SUMMARY).from(orders).where(gt(orders.id, afterId)).orderBy(orders.id).limit(limit).execute(),
    listOfUsers: (userIds, range) => listOfUsers(db, userIds, range),
    itemsOf: (orderIds) =>
      db
        .select()
        .from(orderItems)
        .where(isAmong(orderItems.orderId, orderIds))
        .orderBy(orderItems.orderId, orderItems.position)
        .execute(),
    count: async () => db.$count(orders),
    countOfUsers: (userIds) =>
      db
        .select({ userId: orders.userId, count: count() })
        .from(orders)
        .where(isAmong(orders.userId, userIds))
        .groupBy(orders.userId)
        .execute(),
  };
}
