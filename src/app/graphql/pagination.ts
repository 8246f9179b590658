import type { Range } from "../db/repository.js";
import { badInput } from "../errors.js";
import { checkRange, NO_ID, parseId } from "./values.js";

export const DEFAULT_PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 500;

export interface Connection<Row> {
  /**
   * Promises, because of how graphql-js completes a list. If a plain row fails at once, it drops the promises
   * of the rows before it, and one of those that rejects later would end the process.
   */
  readonly nodes: Promise<Row>[];
  readonly pageInfo: { readonly hasNextPage: boolean; readonly endCursor: string | null };
  /** A function, which graphql-js calls only if the field is selected. */
  totalCount(): Promise<number>;
}

export interface PageArguments {
  readonly first?: number | null | undefined;
  readonly after?: string | null | undefined;
}

export interface PageSource<Row> {
  /** Goes into the cursors, so that those of another table are refused. */
  readonly table: string;
  list(range: Range): Promise<Row[]>;
  count(): Promise<number>;
}

function cursorOf(table: string, id: number): string {
  return Buffer.from(`${table}:${id}`).toString("base64url");
}

function idIn(cursor: string, table: string): number {
  const id = parseId(
    Buffer.from(cursor, "base64url")
      .toString()
      .slice(table.length + 1),
  );
  if (cursorOf(table, id) !== cursor) throw badInput("after", `must be the endCursor of a page of ${table}`);
  return id;
}

/** Pages by id, so that a page costs the same wherever it is. */
export async function paginate<Row extends { readonly id: number }>(
  { first, after }: PageArguments,
  { table, list, count }: PageSource<Row>,
): Promise<Connection<Row>> {
  const size = first ?? DEFAULT_PAGE_SIZE;
  checkRange("first", size, 1, MAX_PAGE_SIZE);
  const rows = await list({ afterId: after ? idIn(after, table) : NO_ID, limit: size + 1 });
  const nodes = rows.slice(0, size);
  const last = nodes.at(-1);
  return {
    nodes: nodes.map((node) => Promise.resolve(node)),
    pageInfo: { hasNextPage: rows.length > size, endCursor: last ? cursorOf(table, last.id) : null },
    totalCount: count,
  };
}
