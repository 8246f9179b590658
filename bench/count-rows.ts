import { readRows } from "../test/support/database.js";

/** The number of rows in a table, which may be followed by a `where`. */
export async function countRows(databaseUrl: string, rows: string): Promise<number> {
  return Number((await readRows<{ n: number }>(databaseUrl, `select count(*) as n from ${rows}`))[0]?.n);
}
