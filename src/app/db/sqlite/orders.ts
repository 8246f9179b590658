import { and, count, eq, getTableColumns, gt, inArray, sql } from "drizzle-orm";
import type { BetterSQLite3Database } from "drizzle-orm/better-sqlite3";
import { alias } from "drizzle-orm/sqlite-core";
import type { SqliteLedger } from "../../../dedupe/drizzle.js";
import { unknownUser } from "../../errors.js";
import { rootCause } from "../../log.js";
import type { Item, NewOrder, OrderRepository, OrderRow, OrderSummary, Range } from "../repository.js";
import { retryWhileBusy } from "./busy.js";
import { isAmong } from "./id-list.js";
import { orderItems, orders, users } from "./tables.js";

const { note, ...shortColumns } = getTableColumns(orders);
const SUMMARY = { ...shortColumns, noteBytes: sql<number | null>`octet_length(${note})`.as("note_bytes") };

type Transaction = Parameters<Parameters<BetterSQLite3Database["transaction"]>[0]>[0];

/** The function that it returns must be called inside a transaction. */
function prepareWrite(db: BetterSQLite3Database): (order: NewOrder, items: readonly Item[]) => OrderRow {
  const insertOrder = db
    .insert(orders)
    .values({
      userId: sql.placeholder("userId"),
      itemCount: sql.placeholder("itemCount"),
      totalCents: sql.placeholder("totalCents"),
      note: sql.placeholder("note"),
      createdAt: sql.placeholder("createdAt"),
    })
    .prepare();
  const insertItem = db
    .insert(orderItems)
    .values({
      orderId: sql.placeholder("orderId"),
      position: sql.placeholder("position"),
      sku: sql.placeholder("sku"),
      quantity: sql.placeholder("quantity"),
      unitPriceCents: sql.placeholder("unitPriceCents"),
    })
    .prepare();
  return (order, items) => {
    try {
      const orderId = Number(insertOrder.run(order).lastInsertRowid);
      for (const [position, { sku, quantity, unitPriceCents }] of items.entries()) {
        insertItem.run({ orderId, position, sku, quantity, unitPriceCents });
      }
      return { id: orderId, ...order };
    } catch (error) {
      throw rootCause(error).code === "SQLITE_CONSTRAINT_FOREIGNKEY" ? unknownUser() : error;
    }
  };
}

function listOfUsers(
  db: BetterSQLite3Database,
  userIds: readonly number[],
  { afterId, limit }: Range,
): OrderSummary[] {
  const own = alias(orders, "own");
  const page = db
    .select({ id: own.id })
    .from(own)
    .where(and(eq(own.userId, users.id), gt(own.id, afterId)))
    .orderBy(own.id)
    .limit(limit);
  // A cross join fixes the order of the loops: the users outside, and one page of each inside.
  return db
    .select(SUMMARY)
    .from(users)
    .crossJoin(orders)
    .where(and(isAmong(users.id, userIds), inArray(orders.id, page)))
    .orderBy(orders.id)
    .all();
}

export function sqliteOrders(db: BetterSQLite3Database, ledger: SqliteLedger<Transaction>): OrderRepository {
  const write = prepareWrite(db);
  return {
    insert: (order, items, info) =>
      info
        ? ledger.once(info, () => write(order, items))
        : retryWhileBusy(() => db.transaction(() => write(order, items), { behavior: "immediate" })),
    byIds: (ids) => retryWhileBusy(() => db.select().from(orders).where(isAmong(orders.id, ids)).all()),
    list: ({ afterId, limit }) =>
      retryWhileBusy(() =>
        db.select(SUMMARY).from(orders).where(gt(orders.id, afterId)).orderBy(orders.id).limit(limit).all(),
      ),
    listOfUsers: (userIds, range) => retryWhileBusy(() => listOfUsers(db, userIds, range)),
    itemsOf: (orderIds) =>
      retryWhileBusy(() =>
        db
          .select()
          .from(orderItems)
          .where(isAmong(orderItems.orderId, orderIds))
          .orderBy(orderItems.orderId, orderItems.position)
          .all(),
      ),
    count: () => retryWhileBusy(() => db.select({ count: count() }).from(orders).get()?.count ?? 0),
    countOfUsers: (userIds) =>
      retryWhileBusy(() =>
        db
          .select({ userId: orders.userId, count: count() })
          .from(orders)
          .where(isAmong(orders.userId, userIds))
          .groupBy(orders.userId)
          .all(),
      ),
  };
}
