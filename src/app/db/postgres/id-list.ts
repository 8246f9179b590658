import { type Column, type SQL, sql } from "drizzle-orm";

/** Sends the ids as one parameter, since a statement can have only so many. */
export function isAmong(column: Column, ids: readonly number[]): SQL {
  return sql`${column} = any(${sql.param(ids)})`;
}
