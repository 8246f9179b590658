// The driver for better-sqlite3. Each of its transactions is a savepoint in a group commit.
import { isAsyncFunction } from "node:util/types";
import { isThenable } from "../../promises.js";
import type { Callback } from "../database.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { runSync } from "../program.js";
import { assertInTransaction, GroupCommit, type SqliteClient, type SqliteStatement } from "./group-commit.js";

/** The text of a statement depends on its number of keys, so the prepared ones need a limit. */
const MAX_PREPARED = 100;

function notSynchronous(): TypeError {
  return new TypeError(
    "On SQLite, the callback of ledger.once must be synchronous: no async, and each query ends in .run(), .get() or .all().",
  );
}

/** `enter` calls the user's callback with the ORM's transaction object, and sees to it that this does nothing afterwards. */
export function betterSqlite3Driver(client: SqliteClient, enter: (callback: Callback) => unknown): Driver {
  const commits = new GroupCommit(client);
  const prepared = new Map<string, SqliteStatement>();

  /** Prepares on first use, since the ledger may be made before its table is migrated. */
  function query({ text, values }: Statement): readonly Row[] {
    let statement = prepared.get(text);
    if (!statement) {
      if (prepared.size === MAX_PREPARED) prepared.clear();
      statement = client.prepare(text);
      prepared.set(text, statement);
    }
    if (statement.reader) return statement.all(values) as Row[];
    statement.run(values);
    return [];
  }

  function run(callback: Callback): unknown {
    if (isAsyncFunction(callback)) throw notSynchronous();
    const value = enter(callback);
    if (value instanceof Promise) value.catch(() => {});
    if (isThenable(value)) throw notSynchronous();
    assertInTransaction(client);
    return value;
  }

  const session: Session = { query, send: query, run };
  return {
    transaction: (body) => commits.run(() => runSync(body(session))),
    query: async (statement) => query(statement),
    isClosed: () => !client.open,
  };
}
