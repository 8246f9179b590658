// Keeps the queries that outlive a callback from reaching its connection.
import { callbackEnded } from "../errors.js";

export type Send = (...args: unknown[]) => unknown;

/** Whether the query, as a text or as a driver's object, is the library's own COMMIT or ROLLBACK. */
export function endsTransaction(query: unknown): boolean {
  const { text, sql } = Object(query);
  return /^(commit|rollback)$/i.test(text ?? sql ?? String(query));
}

/**
 * `send`, which once `hasEnded()` lets through only the end of the transaction. A branch of the callback can
 * outlive it, as under a rejected `Promise.all`. Some libraries send its queries behind the ROLLBACK, where
 * they commit by themselves, or run in the next call's transaction.
 */
export function refusingLate(send: Send, hasEnded: () => boolean): Send {
  return (...args) => {
    if (hasEnded() && !endsTransaction(args[0])) throw callbackEnded();
    return send(...args);
  };
}
