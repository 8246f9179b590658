// The driver for any ORM that can run a transaction and raw SQL. It is what `sqlLedger` stands on.
import type { Driver, Row, Session, Statement } from "../driver.js";
import { awaited, runAsync } from "../program.js";

export interface Orm<Transaction> {
  /** Runs `body(tx)` in your ORM's transaction, and rolls back if it throws. */
  transaction(body: (tx: Transaction) => Promise<unknown>): PromiseLike<unknown>;
  /** Resolves with the rows, as objects. `text` has the dialect's placeholders, once each and in order. */
  query(tx: Transaction, text: string, values: (string | number)[]): unknown;
}

export function ormDriver<Tx>(orm: Orm<Tx>): Driver {
  function sessionOf(tx: Tx): Session {
    const send = async ({ text, values }: Statement): Promise<unknown> => orm.query(tx, text, [...values]);
    async function query(statement: Statement): Promise<readonly Row[]> {
      const rows = await send(statement);
      // Anything else, taken for "no rows", would let every duplicate through.
      if (Array.isArray(rows) && !rows.some((row) => Array.isArray(row) || typeof row !== "object"))
        return rows;
      throw new TypeError(
        "sqlLedger: query must resolve with an array of rows, each an object by column name.",
      );
    }
    return { query, send, run: (callback) => callback(tx as never) };
  }

  const transaction: Driver["transaction"] = async (body) => {
    // The body's own outcome counts: an ORM may drop its value, or replace its error with that of the ROLLBACK.
    let running: Promise<unknown> | undefined;
    try {
      await orm.transaction((tx) => (running = runAsync(body(sessionOf(tx)))));
    } catch (error) {
      await running;
      throw error;
    }
    if (!running)
      throw new TypeError("sqlLedger: transaction must call its body, and return the ORM's promise.");
    return running as Promise<never>;
  };
  return { transaction, query: (statement) => transaction((session) => awaited(session.query(statement))) };
}
