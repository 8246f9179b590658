import { bigint, index as pgIndex, pgTable, text as pgText } from "drizzle-orm/pg-core";
import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";

// A stored format: see docs/formats.md. Times are epoch milliseconds, and null means permanent.

/** The ledger's table. Export it from your Drizzle schema, so that drizzle-kit migrates it. */
export const sqliteDedupeClaims = sqliteTable(
  "dedupe_claims",
  {
    digest: text("digest").primaryKey(),
    fingerprint: text("fingerprint").notNull(),
    result: text("result"),
    expiresAt: integer("expires_at"),
    sweepAt: integer("sweep_at"),
  },
  (table) => [index("dedupe_claims_sweep_at").on(table.sweepAt)],
);

/** The ledger's table. Export it from your Drizzle schema, so that drizzle-kit migrates it. */
export const postgresDedupeClaims = pgTable(
  "dedupe_claims",
  {
    digest: pgText("digest").primaryKey(),
    fingerprint: pgText("fingerprint").notNull(),
    result: pgText("result"),
    expiresAt: bigint("expires_at", { mode: "number" }),
    sweepAt: bigint("sweep_at", { mode: "number" }),
  },
  (table) => [pgIndex("dedupe_claims_sweep_at").on(table.sweepAt)],
);
