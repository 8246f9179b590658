import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { notYourTransaction } from "../errors.js";
import { ormLedger } from "./sql.js";

interface KnexTransaction {
  commit(): unknown;
  rollback(): unknown;
  raw(text: string, values: readonly (string | number)[]): PromiseLike<unknown>;
}

interface Knex<Transaction> {
  readonly isTransaction?: boolean;
  readonly client: { readonly dialect: string };
  transaction(body: (tx: Transaction) => Promise<unknown>): Promise<unknown>;
}

/** By Knex's name for the dialect. `raw` resolves with the driver's own result. */
const CLIENTS: Readonly<Record<string, { dialect: Dialect; rowsOf(result: never): unknown }>> = {
  postgresql: { dialect: "postgres", rowsOf: (result: { rows: unknown }) => result.rows },
  mysql: { dialect: "mysql", rowsOf: (result: unknown[]) => result[0] },
  sqlite3: { dialect: "sqlite", rowsOf: (result: unknown) => result },
};

/** Knex's `commit` and `rollback` return the connection to the pool, on MySQL with the ledger's settings still on it. */
function withoutEndings<Tx extends KnexTransaction>(
  tx: Tx,
  body: (tx: Tx) => Promise<unknown>,
): Promise<unknown> {
  const { commit, rollback } = tx;
  for (const name of ["commit", "rollback"] as const) {
    tx[name] = () => {
      throw notYourTransaction(`tx.${name}()`);
    };
  }
  return body(tx).finally(() => Object.assign(tx, { commit, rollback }));
}

/** A ledger in the database of a Knex instance. */
export function knexLedger<Transaction extends KnexTransaction>(
  knex: Knex<Transaction>,
): AsyncLedger<Transaction> {
  const client =
    hasMethods(knex, "transaction", "raw") && !knex.isTransaction && CLIENTS[knex.client?.dialect];
  if (!client)
    throw new TypeError(
      "knexLedger: pass your Knex instance, on PostgreSQL, MySQL or SQLite, not one of its transactions.",
    );
  return ormLedger<Transaction>(
    "knexLedger",
    {
      dialect: client.dialect,
      transaction: (body) => knex.transaction((tx) => withoutEndings(tx, body)),
      query: async (tx, text, values) =>
        client.rowsOf((await tx.raw(text.replace(/\$\d+/g, "?"), values)) as never),
    },
    { survivesDisconnect: true },
  );
}
