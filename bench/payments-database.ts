// A database for one contender's payments, with the ledger's tables.
import { strictEqual } from "node:assert";
import Database from "better-sqlite3";
import { ledgerSql } from "graphql-dedupe/sql";
import { readRows } from "../test/support/database.js";
import { countRows } from "./count-rows.js";

const PAYMENTS = {
  postgres: "id serial primary key, key text not null unique",
  mysql: "id int auto_increment primary key, `key` varchar(191) not null unique",
  sqlite: "id integer primary key, key text not null unique",
};

/** The same table, for Prisma. */
export const PAYMENT_MODEL = `model Payment {
  id     Int     @id @default(autoincrement())
  key    String  @unique
  cents  Int
  charge String?
  @@map("payments")
}`;

/** Gives back the URL, which is that of an empty database. */
export async function createTables(url: string): Promise<string> {
  const dialect = url.startsWith("postgres://")
    ? "postgres"
    : url.startsWith("mysql://")
      ? "mysql"
      : "sqlite";
  const statements = [
    `create table payments (${PAYMENTS[dialect]}, cents int not null, charge text)`,
    ...ledgerSql(dialect),
  ];
  if (dialect === "sqlite") new Database(url).exec(statements.join(";")).close();
  else for (const statement of statements) await readRows(url, statement);
  return url;
}

/** For a table, which may be followed by a `where`, the number of rows that one payment leaves in it. */
export type RowsPerPayment = Record<string, number>;

export const WRITE_ROWS: RowsPerPayment = { payments: 1, dedupe_claims: 1 };

/** A finished attempt leaves its key's row and one with its step values. */
export const CHARGE_ROWS: RowsPerPayment = {
  "payments where charge is not null": 1,
  dedupe_claims: 2,
  dedupe_steps: 0,
};

export async function assertRows(url: string, each: RowsPerPayment, payments: number): Promise<void> {
  for (const [rows, count] of Object.entries(each))
    strictEqual(await countRows(url, rows), count * payments, `rows of ${rows}`);
}
