// A database for one contender's payments, with the ledger's tables.
import { strictEqual } from "node:assert";
import { ledgerSql } from "graphql-dedupe/sql";
import { type Postgres, query } from "../test/support/postgres.js";
import { countRows } from "./count-rows.js";

const PAYMENTS =
  "create table payments (id serial primary key, key text not null unique, cents int not null, charge text)";

/** The same table, for Prisma. */
export const PAYMENT_MODEL = `model Payment {
  id     Int     @id @default(autoincrement())
  key    String  @unique
  cents  Int
  charge String?
  @@map("payments")
}`;

export async function newPaymentsDatabase(postgres: Postgres): Promise<string> {
  const url = await postgres.createDatabase();
  await query(url, [PAYMENTS, ...ledgerSql("postgres")].join(";"));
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
