import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { SEXES } from "../repository.js";

export { sqliteDedupeClaims } from "../../../dedupe/drizzle.js";

export const users = sqliteTable(
  "users",
  {
    id: integer("id").primaryKey(),
    name: text("name").notNull(),
    nameKey: text("name_key").notNull(),
    age: integer("age").notNull(),
    sex: text("sex", { enum: SEXES }).notNull(),
    createdAt: integer("created_at", { mode: "timestamp_ms" }).notNull(),
  },
  (table) => [
    uniqueIndex("users_name_age").on(table.nameKey, table.age),
    uniqueIndex("users_age_sex").on(table.age, table.sex),
  ],
);

export const orders = sqliteTable(
  "orders",
  {
    id: integer("id").primaryKey(),
    userId: integer("user_id")
      .notNull()
      .references(() => users.id),
    itemCount: integer("item_count").notNull(),
    totalCents: integer("total_cents").notNull(),
    note: text("note"),
    createdAt: integer("created_at", { mode: "timestamp_ms" }).notNull(),
  },
  // SQLite ends every index with the row's id.
  (table) => [index("orders_user").on(table.userId)],
);

export const orderItems = sqliteTable(
  "order_items",
  {
    orderId: integer("order_id")
      .notNull()
      .references(() => orders.id),
    position: integer("position").notNull(),
    sku: text("sku").notNull(),
    quantity: integer("quantity").notNull(),
    unitPriceCents: integer("unit_price_cents").notNull(),
  },
  (table) => [primaryKey({ columns: [table.orderId, table.position] })],
);
