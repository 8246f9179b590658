// The driver for better-sqlite3. Each of its transactions is a savepoint in a group commit.
import { isAsyncFunction } from "node:util/types";
import { isThenable } from "../../call/promises.js";
import type { Callback } from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { runSync } from "../program.js";
import { assertInTransaction, GroupCommit, type SqliteClient, type SqliteStatement } from "./group-commit.js";
import { closingIterators, watchIterators } from "./sqlite-iterators.js";

/** The text of a statement depends on its number of keys, so the prepared ones need a limit. */
const MAX_PREPARED = 100;

/** The ORM's side of the driver. */
export interface SqliteOrm<Tx> {
  /** Runs `body` in a savepoint, and rolls that back if it throws. */
  savepoint<T>(body: (tx: Tx) => T): T;
  /** Calls the user's callback, and sees to it that `tx` does nothing afterwards. */
  enter(tx: Tx, callback: Callback): unknown;
}

function notSynchronous(): TypeError {
  return new TypeError(
    "On SQLite, the callback of ledger.once must be synchronous: no async, and each query ends in .run(), .get() or .all().",
  );
}

export function betterSqlite3Driver<Tx>(client: SqliteClient, orm: SqliteOrm<Tx>): Driver {
  const commits = new GroupCommit(client);
  const prepared = new Map<string, SqliteStatement>();

  /** Prepares on first use, since the ledger may be made before its table is migrated. */
  function query({ text, values }: Statement): readonly Row[] {
    let statement = prepared.get(text);
    if (!statement) {
      if (prepared.size === MAX_PREPARED) prepared.clear();
      statement = client.prepare(text);
      prepared.set(text, statement);
      watchIterators(statement);
    }
    if (statement.reader) return statement.all(values) as Row[];
    statement.run(values);
    return [];
  }

  function run(tx: Tx, callback: Callback): unknown {
    if (isAsyncFunction(callback)) throw notSynchronous();
    const value = closingIterators(() => orm.enter(tx, callback));
    if (value instanceof Promise) value.catch(() => {});
    if (isThenable(value)) throw notSynchronous();
    assertInTransaction(client);
    return value;
  }

  const sessionOf = (tx: Tx): Session => ({ query, send: query, run: (callback) => run(tx, callback) });
  return {
    transaction: (body) => commits.run(() => orm.savepoint((tx) => runSync(body(sessionOf(tx))))),
    query: async (statement) => query(statement),
    isClosed: () => !client.open,
  };
}
