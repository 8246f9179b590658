import type { GraphQLResolveInfo } from "graphql";
import type { Records, Retention, TimedRecord } from "../stores/store.js";

/** Keys to write, and for how long. */
export interface Rows {
  readonly digests: readonly string[];
  readonly fingerprint: string;
  /** How long an expired row stays, for the calls that began before it expired. */
  readonly graceMs: number;
}

/** What a ledger needs to know of the call that it commits. */
export interface Posting extends Rows {
  /** Whether a success writes a row for the key at this index. */
  writes(index: number): boolean;
  /** Given the keys' rows, expired ones too, says why the callback must not run, if it must not. */
  obstacle(rows: Records<TimedRecord>): Obstacle | undefined;
  /** What to write for the callback's value; undefined if the value is a failure. */
  retentionsFor(value: unknown): readonly Retention[] | undefined;
}

export type Obstacle =
  | { readonly kind: "taken"; readonly rows: Records }
  /** Another transaction is writing one of the keys. */
  | { readonly kind: "contended" }
  | { readonly kind: "unavailable" };

/** The callback's value, committed or rolled back as a failure, or why it did not run. */
export type Posted = { readonly kind: "ran"; readonly value: unknown } | Obstacle;

/** The ledger's table, outside any call. */
export interface Book {
  /** Each key's row. An expired one has no time left, or less than none. */
  read(digests: readonly string[]): Promise<Records<TimedRecord>>;
  /** Writes the keys that have no live row. */
  remember(rows: Rows, retentions: readonly Retention[]): Promise<void>;
  forget(digests: readonly string[]): Promise<void>;
  /** Deletes up to `limit` rows whose grace is over, and says how many. */
  sweep(limit: number): Promise<number>;
}

export const BOOK: unique symbol = Symbol("graphql-dedupe book");

/** Made by `sqliteLedger` or `postgresLedger`. */
export interface Ledger {
  once(info: GraphQLResolveInfo, callback: never): Promise<unknown>;
  readonly [BOOK]: Book;
}

/** The type of the transactions of a Drizzle database. */
export type TransactionOf<Db extends Database> = Parameters<Parameters<Db["transaction"]>[0]>[0];

/** The callback of `once`, whatever the type of its transaction. */
export type Callback = (tx: never) => unknown;

/** A Drizzle database, told by its shape so that it may come from your own copy of Drizzle. */
export interface Database {
  transaction(...args: never[]): unknown;
}

/** A row as both dialects select it. */
export interface Row {
  readonly fingerprint: string;
  readonly result: string | null;
  /** Null when permanent. */
  readonly remaining: number | string | bigint | null;
}

export function recordOf(row: Row | undefined): TimedRecord | undefined {
  return (
    row && {
      state: "kept",
      owner: "",
      fingerprint: row.fingerprint,
      result: row.result ?? undefined,
      remainingMs: Number(row.remaining ?? Infinity),
    }
  );
}

/** Long enough for any call that ends within `maxRunMs`, with a minute to spare for a pause. */
export function graceMsFor(maxRunMs: number): number {
  return Math.max(60_000, maxRunMs) + 60_000;
}
