import { isAsyncFunction } from "node:util/types";
import type { Database as Client } from "better-sqlite3";
import type { GraphQLResolveInfo } from "graphql";
import { isThenable } from "../call/promises.js";
import { hasMethods } from "../options.js";
import {
  BOOK,
  type Callback,
  type Database,
  type Ledger,
  type Posted,
  type Posting,
  type TransactionOf,
} from "./ledger.js";
import { once } from "./once.js";
import { assertInTransaction, DatabaseBusy } from "./shared-commit.js";
import { SqliteBook } from "./sqlite-book.js";

export interface SqliteLedger<Transaction> extends Ledger {
  /** Commits the synchronous callback's writes with the call's keys, unless a duplicate already has. */
  once<T>(info: GraphQLResolveInfo, callback: (tx: Transaction) => T): Promise<T>;
}

/** Drizzle makes one for each transaction, and runs all of its queries through the session. */
interface DrizzleTransaction {
  session: object;
}

/** Carries a failure value out of the savepoint, which only a throw rolls back. */
class RolledBack {
  constructor(readonly value: unknown) {}
}

function notSynchronous(): TypeError {
  return new TypeError(
    "On SQLite, the callback of ledger.once must be synchronous: no async, and each query ends in .run(), .get() or .all().",
  );
}

function runSynchronously(callback: Callback, tx: DrizzleTransaction, client: Client): unknown {
  if (isAsyncFunction(callback)) throw notSynchronous();
  // What a promise chain did afterwards would commit outside the ledger. It is the session that is
  // revoked, since a query built from `tx` holds on to that, and runs only when it is awaited.
  const { proxy, revoke } = Proxy.revocable(tx.session, {
    get(session, name) {
      // So would a query after a swallowed error that ended the transaction.
      assertInTransaction(client);
      return Reflect.get(session, name);
    },
  });
  tx.session = proxy;
  try {
    const value = callback(tx as never);
    if (value instanceof Promise) value.catch(() => {});
    if (isThenable(value)) throw notSynchronous();
    return value;
  } finally {
    revoke();
  }
}

/** A ledger in the table `dedupe_claims` of a Drizzle database on better-sqlite3. */
export function sqliteLedger<Db extends Database>(db: Db): SqliteLedger<TransactionOf<Db>> {
  const client = (db as { $client?: Client } | undefined)?.$client as Client;
  if (!hasMethods(client, "pragma", "prepare")) {
    throw new TypeError(
      'sqliteLedger: pass the database that drizzle() from "drizzle-orm/better-sqlite3" returns.',
    );
  }
  const book = new SqliteBook(client);

  function post(posting: Posting, callback: Callback): Posted {
    const obstacle = posting.obstacle(book.readNow(posting.digests));
    if (obstacle) return obstacle;
    const write = (tx: DrizzleTransaction): unknown => {
      const value = runSynchronously(callback, tx, client);
      const retentions = posting.retentionsFor(value);
      if (!retentions) throw new RolledBack(value);
      assertInTransaction(client);
      book.writeNow(posting, retentions);
      return value;
    };
    try {
      // Inside the shared transaction, this one is a savepoint.
      return { kind: "ran", value: db.transaction(write as never) };
    } catch (error) {
      if (error instanceof RolledBack) return { kind: "ran", value: error.value };
      throw error;
    }
  }

  const ledger: SqliteLedger<TransactionOf<Db>> = {
    [BOOK]: book,
    once: <T>(info: GraphQLResolveInfo, callback: (tx: TransactionOf<Db>) => T): Promise<T> =>
      once(ledger, info, (posting) =>
        book.commits.run(() => post(posting, callback)).catch(whenBusy),
      ) as Promise<T>,
  };
  return ledger;
}

function whenBusy(error: unknown): Posted {
  if (error instanceof DatabaseBusy) return { kind: "unavailable" };
  throw error;
}
