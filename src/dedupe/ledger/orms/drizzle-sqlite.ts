import type { GraphQLResolveInfo } from "graphql";
import { hasMethods } from "../../options.js";
import type { OnceOptions } from "../../types.js";
import type { Callback } from "../database.js";
import { sqliteDatabase } from "../dialects/sqlite.js";
import { betterSqlite3Driver } from "../drivers/better-sqlite3.js";
import { assertInTransaction, type SqliteClient } from "../drivers/group-commit.js";
import { ledgerOn } from "../ledger.js";
import type { DrizzleDatabase, TransactionOf, WithSession } from "./drizzle-types.js";

export interface SqliteLedger<Transaction> {
  /** Commits the synchronous callback's writes with the call's keys, unless a duplicate already has. */
  once<T>(info: GraphQLResolveInfo, callback: (tx: Transaction) => T, options?: OnceOptions<T>): Promise<T>;
}

/** A ledger in a Drizzle database on better-sqlite3. */
export function sqliteLedger<Db extends DrizzleDatabase>(db: Db): SqliteLedger<TransactionOf<Db>> {
  const client = (db as { $client?: SqliteClient } | undefined)?.$client as SqliteClient;
  if (!hasMethods(client, "pragma", "prepare")) {
    throw new TypeError(
      'sqliteLedger: pass the database that drizzle() from "drizzle-orm/better-sqlite3" returns.',
    );
  }

  // Whatever a promise chain did after the callback would commit outside the ledger. It is the session
  // that is revoked, since a query built from `tx` holds on to that, and runs only when it is awaited.
  function enter(tx: WithSession<unknown>, callback: Callback): unknown {
    const { proxy, revoke } = Proxy.revocable(tx.session, {
      get(session, name) {
        // A query after a swallowed error that ended the transaction would commit by itself too.
        assertInTransaction(client);
        return Reflect.get(session, name);
      },
    });
    tx.session = proxy;
    try {
      return callback(tx as never);
    } finally {
      revoke();
    }
  }

  // Inside the group commit's transaction, Drizzle's is a savepoint.
  const savepoint = <T>(body: (tx: WithSession<unknown>) => T): T => db.transaction(body as never) as T;
  return ledgerOn(sqliteDatabase(betterSqlite3Driver(client, { savepoint, enter }), { driverLocks: true }));
}
