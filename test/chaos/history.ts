// What the customers were told, held against what the database has.
import { readRows } from "../support/database.js";

/** A click, with its retries. With neither `id` nor `refusal`, the customer gave up. */
export interface Call {
  id?: string;
  /** The errors of a final answer that is not the order. */
  refusal?: string;
  tookMs: number;
}

/** An order that a customer meant to place once. No two have the same note. */
export interface Intent {
  note: string;
  startedAt: number;
  calls: Call[];
  /** The code of each attempt that had to be repeated. */
  setbacks: string[];
}

export interface OrderRow {
  id: string;
  note: string;
  /** How many of the order's items have no row. */
  missing: number;
}

/** Each broken promise, with a line for every order that shows it. */
export type Violations = Record<"duplicated" | "lost" | "disagreeing" | "refused" | "partial", string[]>;

export async function readOrders(databaseUrl: string): Promise<OrderRow[]> {
  const stored = "select count(*) from order_items where order_id = orders.id";
  const rows = await readRows<OrderRow>(
    databaseUrl,
    `select id, note, item_count - (${stored}) as missing from orders`,
  );
  return rows.map(({ id, note, missing }) => ({ id: String(id), note, missing: Number(missing) }));
}

export function check(intents: Intent[], rows: OrderRow[]): Violations {
  const written = new Map<string, string[]>();
  for (const { id, note } of rows) written.set(note, [...(written.get(note) ?? []), id]);

  const partial = rows.filter(({ missing }) => missing !== 0).map(({ id, note }) => `${note}: row ${id}`);
  const violations: Violations = { duplicated: [], lost: [], disagreeing: [], refused: [], partial };
  for (const { note, calls } of intents) {
    const ids = written.get(note) ?? [];
    const answers = [...new Set(calls.flatMap(({ id }) => id ?? []))];
    const refusal = calls.find((call) => call.refusal)?.refusal;
    const line = `${note}: rows [${ids}], answers [${answers}]`;
    if (ids.length > 1) violations.duplicated.push(line);
    if (answers.some((id) => !ids.includes(id))) violations.lost.push(line);
    if (answers.length > 1) violations.disagreeing.push(line);
    if (refusal) violations.refused.push(`${note}: ${refusal}`);
  }
  return violations;
}
