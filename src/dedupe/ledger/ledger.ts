import type { GraphQLResolveInfo } from "graphql";
import { attachedTo } from "../graphql/claim.js";
import type { AsyncLedger, Ledger } from "../types.js";
import type { Callback, Database, TransactionOptions } from "./database.js";

/** Shared by every copy of this library, so that one copy's ledger works in another's `createDedupe`. */
const DATABASE: unique symbol = Symbol.for("graphql-dedupe.database");

/** What `once` needs of the running call. The protocol is that call's, and so of the copy that guards it. */
interface Caller {
  readonly ledger: {
    once(
      database: Database,
      callback: Callback,
      options: object | undefined,
      how: TransactionOptions,
    ): Promise<unknown>;
  };
}

/** The public face of a database. */
export function ledgerOn<Tx>(database: Database): AsyncLedger<Tx> {
  const once = async (info: GraphQLResolveInfo, callback: Callback, options?: object): Promise<unknown> =>
    attachedTo<Caller>(info, "ledger.once").ledger.once(database, callback, options, { info });
  return { once, [DATABASE]: database } as AsyncLedger<Tx>;
}

export function databaseOf(ledger: Ledger | undefined): Database | undefined {
  return (ledger as { [DATABASE]?: Database } | undefined)?.[DATABASE];
}

/** Attempts are kept in the ledger that `createDedupe` was given. Throws, in the name of `user`, if it was given none. */
export function registeredDatabase({ ledger }: { ledger?: Ledger | undefined }, user: string): Database {
  const database = databaseOf(ledger);
  if (database) return database;
  throw new Error(`${user} needs a ledger. Pass one to createDedupe as the ledger option.`);
}
