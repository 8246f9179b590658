import { defineConfig } from "drizzle-kit";

// For SQLite. `npm run db:generate` runs drizzle-kit with this file, and then again for PostgreSQL.
export default defineConfig({
  dialect: "sqlite",
  schema: "./src/app/db/sqlite/tables.ts",
  out: "./drizzle/sqlite",
  dbCredentials: { url: "data/app.db" },
});
