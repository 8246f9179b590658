import type { GraphQLResolveInfo } from "graphql";
import type { DedupeOptions } from "../../dedupe/index.js";
import type { Health, WriteFault } from "../health.js";

export const SEXES = ["FEMALE", "MALE", "OTHER"] as const;

export interface UserRow {
  readonly id: number;
  readonly name: string;
  /** What the unique indexes compare in place of the name. */
  readonly nameKey: string;
  readonly age: number;
  readonly sex: (typeof SEXES)[number];
  readonly createdAt: Date;
}

/** Holds no items, so that the result that is stored for a replay stays small. */
export interface OrderRow {
  readonly id: number;
  readonly userId: number;
  readonly itemCount: number;
  readonly totalCents: number;
  readonly note: string | null;
  readonly createdAt: Date;
}

/** An order on a page. Without its note, which is read only if it is selected and fits in the answer. */
export interface OrderSummary extends Omit<OrderRow, "note"> {
  readonly noteBytes: number | null;
}

export type AnyOrder = OrderRow | OrderSummary;

export interface Item {
  readonly sku: string;
  readonly quantity: number;
  readonly unitPriceCents: number;
}

export type NewUser = Omit<UserRow, "id">;
export type NewOrder = Omit<OrderRow, "id">;

/** Up to `limit` rows with an id above `afterId`, in the order of their ids. */
export type Range = { readonly afterId: number; readonly limit: number };

export interface UserRepository {
  /** Undefined if a unique index refuses the user. */
  insert(user: NewUser): Promise<UserRow | undefined>;
  /** Whether a stored user equals this one in all of these columns. */
  hasMatch(user: NewUser, columns: readonly (keyof NewUser)[]): Promise<boolean>;
  /** The SQL names of each unique index's columns, as the database has them now. */
  uniqueIndexes(): Promise<string[][]>;
  byIds(ids: readonly number[]): Promise<UserRow[]>;
  list(range: Range): Promise<UserRow[]>;
  count(): Promise<number>;
}

export interface OrderRepository {
  /**
   * Writes the order and its items in one commit, or throws NOT_FOUND if there is no such user. Given the
   * `info` of a guarded field, it writes through the ledger, and so may return an earlier call's order.
   */
  insert(order: NewOrder, items: readonly Item[], info?: GraphQLResolveInfo): Promise<OrderRow>;
  byIds(ids: readonly number[]): Promise<OrderRow[]>;
  list(range: Range): Promise<OrderSummary[]>;
  /** The range of each of these users' orders. */
  listOfUsers(userIds: readonly number[], range: Range): Promise<OrderSummary[]>;
  /** In the order in which they were sent. */
  itemsOf(orderIds: readonly number[]): Promise<(Item & { orderId: number })[]>;
  count(): Promise<number>;
  /** Leaves out users who have no orders. */
  countOfUsers(userIds: readonly number[]): Promise<{ userId: number; count: number }[]>;
}

/** An open, migrated database of either dialect. */
export interface Database {
  readonly users: UserRepository;
  readonly orders: OrderRepository;
  readonly ledger: NonNullable<DedupeOptions["ledger"]>;
  health(): Promise<Health>;
  /** Whether an error says that the database cannot answer now, so that a retry may succeed. */
  isOutage(error: unknown): boolean;
  close(): Promise<void>;
}

/** What each dialect provides. */
export interface DatabaseDriver extends Omit<Database, "health"> {
  /** A write that changes no row. Rejects if the database refuses it. */
  probe(): Promise<unknown>;
  writeFaultOf(error: unknown): WriteFault | undefined;
}
