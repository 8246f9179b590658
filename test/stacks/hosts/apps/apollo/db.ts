import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, serial, text } from "drizzle-orm/pg-core";
import pg from "pg";

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
export const db = drizzle(pool);
export const orders = pgTable("orders", {
  id: serial().primaryKey(),
  sku: text().notNull(),
  userId: text("user_id").notNull(),
});
