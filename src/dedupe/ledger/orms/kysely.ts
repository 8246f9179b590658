import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { Borrower } from "../drivers/ledger-pool.js";
import { type OrmLedgerOptions, ormLedger } from "../drivers/orm.js";

interface Result {
  readonly rows: unknown[];
  readonly numAffectedRows?: bigint;
}

interface KyselyTransaction {
  readonly isTransaction: boolean;
  withoutPlugins(): { executeQuery(query: never): Promise<Result> };
}

interface Kysely<Transaction> extends KyselyTransaction {
  getExecutor?(): { readonly adapter: object };
  transaction(): { execute(body: (tx: Transaction) => Promise<unknown>): Promise<unknown> };
  connection(): { execute(use: (connection: Kysely<Transaction>) => Promise<unknown>): Promise<unknown> };
}

/** Runs what Kysely's `CompiledQuery.raw` makes, without importing Kysely. The user's plugins would change the rows. */
function execute(db: KyselyTransaction, sql: string, parameters: readonly unknown[] = []): Promise<Result> {
  const compiled = {
    sql,
    parameters,
    query: { kind: "RawNode", sqlFragments: [sql], parameters: [] },
    queryId: { queryId: "dedupe" },
  };
  return db.withoutPlugins().executeQuery(compiled as never);
}

/** Kysely hides the connection, so MySQL is asked to close it. The second statement lets the pool see that it has. */
async function destroy(connection: KyselyTransaction): Promise<void> {
  for (const text of ["KILL CONNECTION_ID()", "DO 0"]) await execute(connection, text).catch(() => {});
}

/** A ledger in the database of a Kysely instance. */
export function kyselyLedger<Transaction extends KyselyTransaction>(
  db: Kysely<Transaction>,
  options: { dialect: Dialect } & OrmLedgerOptions<Transaction>,
): AsyncLedger<Transaction> {
  if (!hasMethods(db, "transaction", "executeQuery") || db.isTransaction)
    throw new TypeError("kyselyLedger: pass your Kysely instance, not one of its transactions.");
  return ormLedger<Transaction>(
    "kyselyLedger",
    {
      dialect: options?.dialect,
      // Kysely hides its pool. The instances that `withPlugin` and `withSchema` make share this object too.
      pool: () => db.getExecutor?.().adapter ?? db,
      transaction: (body) => db.transaction().execute(body),
      hold: (use) =>
        db.connection().execute((connection) =>
          use({
            send: (text) => execute(connection, text),
            transaction: (body) => connection.transaction().execute(body),
            destroy: () => destroy(connection),
          }),
        ),
      borrower: options?.dialect === "postgres" ? new Borrower() : undefined,
      isTransaction: (tx) => tx?.isTransaction === true,
      query: async (tx, text, values) => (await execute(tx, text, values)).rows,
      execute: async (tx, text, values) => (await execute(tx, text, values)).numAffectedRows,
      survivesDisconnect: false,
    },
    options,
  );
}
