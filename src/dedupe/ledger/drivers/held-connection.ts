// MySQL's settings outlast a transaction. So they are changed only on a connection that the ledger holds, and put back.
import { ignore } from "../../promises.js";
import type { Body, SessionSettings, Value } from "../driver.js";

/** A connection that is out of its pool from before a BEGIN until after the transaction's end. */
export interface HeldConnection<Tx> {
  /** Runs a statement outside the transaction. */
  send(text: string): PromiseLike<unknown>;
  /** Runs one of the transaction's writes past the ORM, which is quicker. Resolves with the count of affected rows. */
  execute?(text: string, values: Value[]): Promise<unknown>;
  /** `restore` is for an ORM that runs the user's hooks after its COMMIT or ROLLBACK. It is called in the end anyway. */
  transaction(body: Body<Tx>, restore: () => Promise<void>): PromiseLike<unknown>;
  /** Sees to it that the pool never hands this connection out again. */
  destroy(): unknown;
}

/** Runs the ORM's transaction under the settings. The connection goes back to its pool as it was, or not at all. */
export async function withSettings<Tx>(
  connection: HeldConnection<Tx>,
  settings: SessionSettings,
  body: Body<Tx>,
): Promise<void> {
  async function sendOrDestroy(...texts: string[]): Promise<void> {
    try {
      for (const text of texts) await connection.send(text);
    } catch (error) {
      await connection.destroy();
      throw error;
    }
  }
  let restoring: Promise<void> | undefined;
  // The transaction's outcome stands, whatever becomes of its connection.
  const restore = (...first: string[]): Promise<void> =>
    (restoring ??= sendOrDestroy(...first, settings.restore).catch(ignore));

  await sendOrDestroy(settings.set);
  try {
    await connection.transaction(body, restore);
  } catch (error) {
    // Restoring autocommit would commit whatever the ORM has failed to roll back.
    await restore("ROLLBACK");
    throw error;
  }
  await restore();
}

/** A connection of mysql or mysql2, in the form that takes a callback. */
export interface MysqlConnection {
  query(
    text: string,
    values: Value[],
    done: (error: unknown, result?: { affectedRows: number }) => void,
  ): unknown;
  destroy(): void;
}

export function holding<Tx>(
  connection: MysqlConnection,
  transaction: HeldConnection<Tx>["transaction"],
): HeldConnection<Tx> {
  const execute = (text: string, values: Value[] = []): Promise<unknown> =>
    new Promise((resolve, reject) =>
      connection.query(text, values, (error, result) =>
        error ? reject(error) : resolve(result?.affectedRows),
      ),
    );
  return {
    send: execute,
    execute,
    transaction,
    destroy: () => connection.destroy(),
  };
}
