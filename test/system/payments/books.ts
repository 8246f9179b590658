// What the provider and the database hold for each invoice, read without going through a server.
import type { Movement } from "../../../examples/payments/demo/provider/account.js";
import type { LocalProvider } from "../../../examples/payments/demo/provider/server.js";
import { query } from "../../support/postgres.js";

export interface Entry {
  /** Oldest first. `cards` are the tokens of all who tried to confirm the intent. */
  movements: { kind: Movement["kind"]; cents: number; intentId: string; cards: string[] }[];
  /** A payment from the customer's credit has no intent. */
  payments: { id: string; intentId: string | null }[];
  receipts: number;
}

export type Books = (invoiceId: string) => Entry;

/** The intents that were charged, and not refunded in full. */
export function standingCharges({ movements }: Pick<Entry, "movements">): string[] {
  const kept = new Map<string, number>();
  for (const { kind, cents, intentId } of movements)
    kept.set(intentId, (kept.get(intentId) ?? 0) + (kind === "refund" ? -cents : cents));
  return [...kept.keys()].filter((id) => kept.get(id) > 0);
}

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
  for (const { kind, cents, intent } of account.movements) {
    const cards = account.cardsOffered.get(intent.id);
    entryOf(intent.metadata.invoiceId).movements.push({ kind, cents, intentId: intent.id, cards });
  }
  return entryOf;
}

/** Makes every open attempt older than the grace, in place of waiting for two minutes. */
export const outlastGrace = (databaseUrl: string): Promise<unknown> =>
  query(databaseUrl, "UPDATE dedupe_steps SET started_at = started_at - 3 * 60 * 1000");
