import {
  customType,
  longtext,
  bigint as myBigint,
  index as myIndex,
  mysqlTable,
} from "drizzle-orm/mysql-core";
import { bigint, index as pgIndex, pgTable, text as pgText } from "drizzle-orm/pg-core";
import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { MYSQL_KEY } from "../dialects/tables.js";

// A stored format: see docs/contributing/formats.md. Times are epoch milliseconds, and null means permanent.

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

const mysqlKey = customType<{ data: string }>({ dataType: () => MYSQL_KEY });

/** The ledger's table. Export it from your Drizzle schema, so that drizzle-kit migrates it. */
export const mysqlDedupeClaims = mysqlTable(
  "dedupe_claims",
  {
    digest: mysqlKey("digest").primaryKey(),
    fingerprint: mysqlKey("fingerprint").notNull(),
    result: longtext("result"),
    expiresAt: myBigint("expires_at", { mode: "number" }),
    sweepAt: myBigint("sweep_at", { mode: "number" }),
  },
  (table) => [myIndex("dedupe_claims_sweep_at").on(table.sweepAt)],
);

/** The table of open attempts. Only `claim.step` needs it. */
export const sqliteDedupeSteps = sqliteTable(
  "dedupe_steps",
  { id: text("id").primaryKey(), state: text("state").notNull(), startedAt: integer("started_at").notNull() },
  (table) => [index("dedupe_steps_started_at").on(table.startedAt)],
);

/** The table of open attempts. Only `claim.step` needs it. */
export const postgresDedupeSteps = pgTable(
  "dedupe_steps",
  {
    id: pgText("id").primaryKey(),
    state: pgText("state").notNull(),
    startedAt: bigint("started_at", { mode: "number" }).notNull(),
  },
  (table) => [pgIndex("dedupe_steps_started_at").on(table.startedAt)],
);

/** The table of open attempts. Only `claim.step` needs it. */
export const mysqlDedupeSteps = mysqlTable(
  "dedupe_steps",
  {
    id: mysqlKey("id").primaryKey(),
    state: longtext("state").notNull(),
    startedAt: myBigint("started_at", { mode: "number" }).notNull(),
  },
  (table) => [myIndex("dedupe_steps_started_at").on(table.startedAt)],
);
