import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { type OrmLedgerOptions, ormLedger } from "../drivers/orm.js";

interface KyselyTransaction {
  readonly isTransaction: boolean;
  withoutPlugins(): { executeQuery(query: never): Promise<{ rows: unknown[] }> };
}

interface Kysely<Transaction> extends KyselyTransaction {
  transaction(): { execute(body: (tx: Transaction) => Promise<unknown>): Promise<unknown> };
  connection(): { execute(use: (connection: Kysely<Transaction>) => Promise<unknown>): Promise<unknown> };
}

/** Runs what Kysely's `CompiledQuery.raw` makes, without importing Kysely. The user's plugins would change the rows. */
async function query(
  db: KyselyTransaction,
  sql: string,
  parameters: readonly unknown[] = [],
): Promise<unknown> {
  const compiled = {
    sql,
    parameters,
    query: { kind: "RawNode", sqlFragments: [sql], parameters: [] },
    queryId: { queryId: "dedupe" },
  };
  return (await db.withoutPlugins().executeQuery(compiled as never)).rows;
}

/** Kysely hides the connection, so MySQL is asked to close it. The second statement lets the pool see that it has. */
async function destroy(connection: KyselyTransaction): Promise<void> {
  for (const text of ["KILL CONNECTION_ID()", "DO 0"]) await query(connection, text).catch(() => {});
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
      transaction: (body) => db.transaction().execute(body),
      hold: (use) =>
        db.connection().execute((connection) =>
          use({
            send: (text) => query(connection, text),
            transaction: (body) => connection.transaction().execute(body),
            destroy: () => destroy(connection),
          }),
        ),
      isTransaction: (tx) => tx?.isTransaction === true,
      query,
      survivesDisconnect: false,
    },
    options,
  );
}
