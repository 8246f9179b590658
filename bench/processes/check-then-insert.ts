// An order written as a careful team would without the ledger: look for the same request, else insert.
// Our server has migrated the database, so the tables and indexes are the same, with one indexed column more.
import Sqlite from "better-sqlite3";
import { and, eq, gt, sql } from "drizzle-orm";
import { drizzle as onSqlite } from "drizzle-orm/better-sqlite3";
import { drizzle as onPostgres } from "drizzle-orm/node-postgres";
import * as pg from "drizzle-orm/pg-core";
import * as lite from "drizzle-orm/sqlite-core";
import { orderItems as postgresItems } from "../../src/app/db/postgres/tables.js";
import type { Item } from "../../src/app/db/repository.js";
import { orderItems as sqliteItems } from "../../src/app/db/sqlite/tables.js";
import { totalCentsOf } from "../../src/app/orders/input.js";
import { POOL_SIZE } from "../pool-size.js";

export interface Input {
  readonly userId: string;
  readonly items: readonly Item[];
  readonly note: string;
}

type Place = (request: string, input: Input) => unknown;

const ADD_REQUEST = "alter table orders add request text; create index orders_request on orders (request)";
const WINDOW_MS = 30_000;
const value = sql.placeholder;

const ORDER = {
  request: value("request"),
  userId: value("userId"),
  itemCount: value("itemCount"),
  totalCents: value("totalCents"),
  note: value("note"),
  createdAt: value("createdAt"),
};

function orderOf(request: string, { userId, items, note }: Input): Record<keyof typeof ORDER, unknown> {
  const totalCents = totalCentsOf(items);
  return {
    request,
    userId: Number(userId),
    itemCount: items.length,
    totalCents,
    note,
    createdAt: new Date(),
  };
}

export function openSqlite(path: string): Place {
  const client = new Sqlite(path).exec(`pragma synchronous = FULL; ${ADD_REQUEST}`);
  const db = onSqlite(client);
  const orders = lite.sqliteTable("orders", {
    id: lite.integer("id").primaryKey(),
    request: lite.text("request"),
    userId: lite.integer("user_id"),
    itemCount: lite.integer("item_count"),
    totalCents: lite.integer("total_cents"),
    note: lite.text("note"),
    createdAt: lite.integer("created_at", { mode: "timestamp_ms" }),
  });
  const recent = and(eq(orders.request, value("request")), gt(orders.createdAt, value("since")));
  const find = db.select().from(orders).where(recent).prepare();
  const insertOrder = db.insert(orders).values(ORDER).returning().prepare();
  const insertItem = db
    .insert(sqliteItems)
    .values({
      orderId: value("orderId"),
      position: value("position"),
      sku: value("sku"),
      quantity: value("quantity"),
      unitPriceCents: value("unitPriceCents"),
    })
    .prepare();
  return (request, input) =>
    find.get({ request, since: Date.now() - WINDOW_MS }) ??
    db.transaction(() => {
      const order = insertOrder.get(orderOf(request, input));
      for (const [position, item] of input.items.entries())
        insertItem.run({ orderId: order.id, position, ...item });
      return order;
    });
}

export async function openPostgres(
  connectionString: string,
  { pooled }: { pooled: boolean },
): Promise<Place> {
  const db = onPostgres({ connection: { connectionString, max: POOL_SIZE } });
  await db.$client.query(ADD_REQUEST);
  const orders = pg.pgTable("orders", {
    id: pg.bigint("id", { mode: "number" }).primaryKey().generatedByDefaultAsIdentity(),
    request: pg.text("request"),
    userId: pg.bigint("user_id", { mode: "number" }),
    itemCount: pg.integer("item_count"),
    totalCents: pg.integer("total_cents"),
    note: pg.text("note"),
    createdAt: pg.timestamp("created_at", { withTimezone: true }),
  });
  const recent = and(eq(orders.request, value("request")), gt(orders.createdAt, value("since")));
  // With no name, Drizzle builds the text once and PostgreSQL keeps nothing, which is safe behind PgBouncer.
  const find = db
    .select()
    .from(orders)
    .where(recent)
    .prepare(pooled ? "" : "find_order");
  return async (request, input) =>
    (await find.execute({ request, since: new Date(Date.now() - WINDOW_MS) }))[0] ??
    db.transaction(async (tx) => {
      const values = orderOf(request, input) as typeof orders.$inferInsert;
      const [order] = await tx.insert(orders).values(values).returning();
      const orderId = order?.id as number;
      await tx
        .insert(postgresItems)
        .values(input.items.map((item, position) => ({ orderId, position, ...item })));
      return order;
    });
}
