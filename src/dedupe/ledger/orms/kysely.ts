import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { ormLedger } from "./sql.js";

interface KyselyTransaction {
  executeQuery(query: never): Promise<{ rows: unknown[] }>;
}

interface Kysely<Transaction> {
  readonly isTransaction: boolean;
  transaction(): { execute(body: (tx: Transaction) => Promise<unknown>): Promise<unknown> };
}

/** What Kysely's `CompiledQuery.raw` makes, without importing Kysely. */
function compiled(sql: string, parameters: readonly unknown[]): never {
  return {
    sql,
    parameters,
    query: { kind: "RawNode", sqlFragments: [sql], parameters: [] },
    queryId: { queryId: "dedupe" },
  } as never;
}

/** A ledger in the database of a Kysely instance. */
export function kyselyLedger<Transaction extends KyselyTransaction>(
  db: Kysely<Transaction>,
  options: { dialect: Dialect },
): AsyncLedger<Transaction> {
  if (!hasMethods(db, "transaction", "executeQuery") || db.isTransaction)
    throw new TypeError("kyselyLedger: pass your Kysely instance, not one of its transactions.");
  return ormLedger<Transaction>(
    "kyselyLedger",
    {
      dialect: options?.dialect,
      transaction: (body) => db.transaction().execute(body),
      query: async (tx, text, values) => (await tx.executeQuery(compiled(text, values))).rows,
    },
    { survivesDisconnect: false },
  );
}
