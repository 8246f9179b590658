// What the provider and the database hold for each invoice, read without going through a server.
import type { LocalProvider } from "../../../examples/payments/provider/server.js";
import { query } from "../../support/postgres.js";

export interface Entry {
  /** Oldest first. */
  movements: { kind: "charge" | "refund"; intentId: string }[];
  /** A payment from the customer's credit has no intent. */
  payments: { id: string; intentId: string | null }[];
  receipts: number;
}

export type Books = (invoiceId: string) => Entry;

/** The intents that were charged and not refunded. */
export const standingCharges = ({ movements }: Pick<Entry, "movements">): string[] =>
  movements
    .map(({ intentId }) => intentId)
    .filter((id) => !movements.some(({ kind, intentId }) => kind === "refund" && intentId === id));

export async function readBooks(databaseUrl: string, { account }: LocalProvider): Promise<Books> {
  const entries = new Map<string, Entry>();
  const entryOf: Books = (invoiceId) => {
    if (!entries.has(invoiceId)) entries.set(invoiceId, { movements: [], payments: [], receipts: 0 });
    return entries.get(invoiceId) as Entry;
  };
  const [payments, jobs] = await Promise.all([
    query<Record<string, string>>(databaseUrl, "SELECT id::text, invoice_id, intent_id FROM payments"),
    query<{ data: { invoiceId: string } }>(databaseUrl, "SELECT data FROM pgboss.job WHERE name = 'receipt'"),
  ]);
  for (const row of payments) entryOf(row.invoice_id).payments.push({ id: row.id, intentId: row.intent_id });
  for (const { data } of jobs) entryOf(data.invoiceId).receipts++;
  for (const { kind, intent } of account.movements)
    entryOf(intent.metadata.invoiceId).movements.push({ kind, intentId: intent.id });
  return entryOf;
}

/** Makes every open attempt older than the grace, in place of waiting for two minutes. */
export const outlastGrace = (databaseUrl: string): Promise<unknown> =>
  query(databaseUrl, "UPDATE dedupe_steps SET started_at = started_at - 3 * 60 * 1000");
