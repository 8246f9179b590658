// A stack is one way to reach one database: an ORM, its driver, and the ledger for them.

export type Dialect = "postgres" | "mysql" | "sqlite";

/** Plain data, so that a child process can be told which stack to load. */
export interface Stack {
  readonly name: string;
  readonly dialect: Dialect;
  /** The URL of a module that exports `connect(target): Client`. */
  readonly module: string;
  /** The callback of `once` must be synchronous. */
  readonly synchronous?: boolean;
  /** The database ends the transaction of a paused process. */
  readonly endsIdleTransactions?: boolean;
  /** Nothing stops a callback on MySQL that swallows a deadlock and goes on writing. */
  readonly writesAfterDeadlock?: boolean;
}

export interface Target {
  readonly url: string;
  readonly dialect: Dialect;
  /** The size of the pool. */
  readonly connections: number;
}

/** Set up as its library's own manual does, and so with no `error` listener that would hide a crash. */
export interface Client {
  readonly ledger;
  /** The library's handle outside any transaction. */
  readonly db;
  /** A `pg.Pool` whose errors the library leaves to its user. */
  readonly pool?;
  /** Writes a sale through the library's own query API. */
  insert(tx, item: string): unknown;
  /** Runs any SQL on `tx` or `db`, and gives a SELECT's rows. */
  raw(tx, text: string);
  close(): unknown;
}

export async function connect(stack: Stack, url: string, connections = 10): Promise<Client> {
  return (await import(stack.module)).connect({ url, dialect: stack.dialect, connections });
}

const client = (name: string): string => new URL(`clients/${name}.ts`, import.meta.url).href;

// These three need no package from test/stacks. The others are in test/stacks/ledger/stacks.ts.
export const DRIZZLE_SQLITE: Stack = {
  name: "Drizzle on SQLite",
  dialect: "sqlite",
  module: client("drizzle-sqlite"),
  synchronous: true,
};
export const DRIZZLE_PG: Stack = {
  name: "Drizzle 0.45 on pg",
  dialect: "postgres",
  module: client("drizzle-pg"),
  endsIdleTransactions: true,
};
export const PG: Stack = {
  name: "pg",
  dialect: "postgres",
  module: client("pg"),
  endsIdleTransactions: true,
};
