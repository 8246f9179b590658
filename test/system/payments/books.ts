// What the provider and the database hold for each invoice, read without going through a server.
import type { LocalProvider } from "../../../examples/payments/provider.js";
import { query } from "../../support/postgres.js";

export interface Entry {
  /** The charges that moved money, with the idempotency key of each. */
  charges: { id: string; key: string }[];
  payments: { id: string; chargeId: string }[];
  receipts: number;
}

export type Books = (invoiceId: string) => Entry;

export async function readBooks(databaseUrl: string, provider: LocalProvider): Promise<Books> {
  const entries = new Map<string, Entry>();
  const entryOf: Books = (invoiceId) => {
    if (!entries.has(invoiceId)) entries.set(invoiceId, { charges: [], payments: [], receipts: 0 });
    return entries.get(invoiceId) as Entry;
  };
  const [payments, jobs] = await Promise.all([
    query<Record<string, string>>(databaseUrl, "SELECT id::text, invoice_id, charge_id FROM payments"),
    query<{ data: { invoiceId: string } }>(databaseUrl, "SELECT data FROM pgboss.job WHERE name = 'receipt'"),
  ]);
  for (const row of payments) entryOf(row.invoice_id).payments.push({ id: row.id, chargeId: row.charge_id });
  for (const { data } of jobs) entryOf(data.invoiceId).receipts++;
  for (const [key, { id, invoiceId, declined }] of provider.charges) {
    if (!declined) entryOf(invoiceId).charges.push({ id, key });
  }
  return entryOf;
}
