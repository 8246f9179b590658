import type { GraphQLResolveInfo } from "graphql";
import { checkOptions, hasMethods } from "../../options.js";
import type { AsyncLedger, OnceOptions } from "../../types.js";
import type { Callback } from "../database.js";
import { sqliteDatabase } from "../dialects/sqlite.js";
import type { Body } from "../driver.js";
import { betterSqlite3Driver } from "../drivers/better-sqlite3.js";
import { assertInTransaction, type SqliteClient } from "../drivers/group-commit.js";
import { endsTransaction, refusingLate, type Send } from "../drivers/late-queries.js";
import { ormLedger } from "../drivers/orm.js";
import { type Enter, isPgPool, ledgerOnPool } from "../drivers/pg.js";
import { POOL_OPTIONS, type PoolOptions } from "../drivers/pool-limit.js";
import { ledgerOn } from "../ledger.js";

/** A Drizzle database, told by its shape so that it may come from your own copy of Drizzle. */
export interface DrizzleDatabase {
  transaction(...args: never[]): unknown;
}

/** The type of the transactions of a Drizzle database. */
export type TransactionOf<Db extends DrizzleDatabase> = Parameters<Parameters<Db["transaction"]>[0]>[0];

export type PostgresLedger<Transaction> = AsyncLedger<Transaction>;

export interface SqliteLedger<Transaction> {
  /** Commits the synchronous callback's writes with the call's keys, unless a duplicate already has. */
  once<T>(info: GraphQLResolveInfo, callback: (tx: Transaction) => T, options?: OnceOptions<T>): Promise<T>;
}

/** The one private member that the ledgers rely on: all queries of a database or transaction go through its session's client. */
interface WithSession<Client> {
  session: { client: Client; transaction(body: (tx: never) => unknown): Promise<unknown> };
}

/** Lets the user's own Drizzle open a transaction, in a copy of its session that has this client. */
function transactionOn(
  { session }: WithSession<unknown>,
  client: object,
  body: (tx: never) => unknown,
): Promise<unknown> {
  const own: typeof session = Object.create(session, { client: { value: client, writable: true } });
  return own.transaction(body);
}

/** The methods through which Drizzle sends a query to mysql2 or postgres.js. */
const SENDERS: readonly PropertyKey[] = ["query", "execute", "unsafe", "savepoint"];

/** The connection outlives the transaction, so the transaction gets a stand-in for it, which refuses late queries. */
function refusingLateQueries<Tx extends WithSession<object>>(tx: Tx, body: Body<Tx>): Promise<unknown> {
  let ended = false;
  tx.session.client = new Proxy(tx.session.client, {
    get(target, name) {
      const member = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      const bound = (member as Send).bind(target);
      return SENDERS.includes(name) ? refusingLate(bound, () => ended) : bound;
    },
  });
  return body(tx).finally(() => {
    ended = true;
  });
}

/** The pg driver sends BEGIN and COMMIT itself, so Drizzle's are answered here. */
function enterThrough(db: WithSession<unknown>): Enter {
  return async (client, callback) => {
    let stage: "begin" | "callback" | "end" = "begin";
    const query = async (...args: unknown[]): Promise<unknown> =>
      stage === "begin" || (stage === "end" && endsTransaction(args[0]))
        ? { rows: [] }
        : client.query(...args);
    return transactionOn(db, { query }, async (tx) => {
      stage = "callback";
      try {
        return await callback(tx);
      } finally {
        stage = "end";
      }
    });
  };
}

type OnPostgresJs = WithSession<{ unsafe(text: string, values: readonly unknown[]): unknown }>;

/** A ledger in a Drizzle database on a `pg.Pool` or on postgres.js. */
export function postgresLedger<Db extends DrizzleDatabase>(
  db: Db,
  options: PoolOptions = {},
): PostgresLedger<TransactionOf<Db>> {
  checkOptions("postgresLedger", options, POOL_OPTIONS);
  const own = db as unknown as OnPostgresJs;
  const client: unknown = own?.session?.client;
  if (isPgPool(client)) return ledgerOnPool(client, enterThrough(own), options);
  if (!hasMethods(client, "begin", "unsafe"))
    throw new TypeError(
      'postgresLedger: pass the database that drizzle() returns for a pg.Pool ("drizzle-orm/node-postgres") or for postgres.js ("drizzle-orm/postgres-js").',
    );
  return ormLedger<OnPostgresJs>(
    "postgresLedger",
    {
      dialect: "postgres",
      pool: () => own.session.client,
      transaction: (body) => own.session.transaction(body),
      enter: refusingLateQueries,
      query: (tx, text, values) => tx.session.client.unsafe(text, values),
      survivesDisconnect: false,
    },
    options,
  ) as AsyncLedger<never>;
}

interface Mysql2Connection {
  query(query: string | object, values?: readonly unknown[]): Promise<unknown[]>;
  release(): void;
  destroy(): void;
}

/** A ledger in a Drizzle database on a mysql2 pool. */
export function mysqlLedger<Db extends DrizzleDatabase>(
  db: Db,
  options: PoolOptions = {},
): AsyncLedger<TransactionOf<Db>> {
  checkOptions("mysqlLedger", options, POOL_OPTIONS);
  const own = db as unknown as WithSession<{
    readonly pool?: object;
    getConnection(): Promise<Mysql2Connection>;
  }>;
  if (!hasMethods(own?.session?.client, "getConnection"))
    throw new TypeError(
      'mysqlLedger: pass the database that drizzle() from "drizzle-orm/mysql2" returns for a pool.',
    );
  return ormLedger<WithSession<Mysql2Connection>>(
    "mysqlLedger",
    {
      dialect: "mysql",
      // mysql2's promise API wraps the pool.
      pool: () => own.session.client.pool ?? own.session.client,
      transaction: (body) => own.session.transaction(body),
      async hold(use) {
        const connection = await own.session.client.getConnection();
        await use({
          send: (text) => connection.query(text),
          transaction: (body) => transactionOn(own, connection, body),
          destroy: () => connection.destroy(),
        }).finally(() => connection.release());
      },
      enter: refusingLateQueries,
      query: async (tx, sql, values) =>
        (await tx.session.client.query({ sql, nestTables: false, rowsAsArray: false }, values))[0],
      execute: async (tx, sql, values) =>
        Object((await tx.session.client.query(sql, values))[0]).affectedRows,
      survivesDisconnect: true,
    },
    options,
  ) as AsyncLedger<never>;
}

/** A ledger in a Drizzle database on better-sqlite3. */
export function sqliteLedger<Db extends DrizzleDatabase>(db: Db): SqliteLedger<TransactionOf<Db>> {
  const client = (db as { $client?: SqliteClient } | undefined)?.$client as SqliteClient;
  if (!hasMethods(client, "pragma", "prepare"))
    throw new TypeError(
      'sqliteLedger: pass the database that drizzle() from "drizzle-orm/better-sqlite3" returns.',
    );

  // Drizzle takes longer to open a transaction than SQLite takes to write a row. So it opens one, in which
  // nothing runs, and each callback gets a copy of that object. The savepoints are the group commit's.
  let template: WithSession<unknown> | undefined;
  // A query after a swallowed error that ended the transaction would commit by itself.
  const whileOpen: ProxyHandler<object> = {
    get(session, name) {
      assertInTransaction(client);
      return Reflect.get(session, name);
    },
  };

  // So would whatever a promise chain did after the callback. It is the session that is revoked, since
  // a query built from `tx` holds on to that, and runs only when it is awaited.
  function enter(callback: Callback): unknown {
    template ??= db.transaction(((tx: unknown) => tx) as never) as WithSession<unknown>;
    const { proxy, revoke } = Proxy.revocable(template.session, whileOpen);
    const tx = Object.create(template);
    tx.session = proxy;
    try {
      return callback(tx as never);
    } finally {
      revoke();
    }
  }

  return ledgerOn(sqliteDatabase(betterSqlite3Driver(client, enter), { driverLocks: true }));
}
