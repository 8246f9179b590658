import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import type { Body } from "../driver.js";
import { holding, type MysqlConnection } from "../drivers/held-connection.js";
import { LentConnection } from "../drivers/lent-connection.js";
import { type OrmLedgerOptions, ormLedger } from "../drivers/orm.js";
import { notYourTransaction } from "../errors.js";

interface KnexTransaction {
  readonly isTransaction?: boolean;
  commit(): unknown;
  rollback(): unknown;
  raw(text: string, values: readonly (string | number)[]): PromiseLike<unknown>;
}

interface Knex<Transaction> {
  readonly isTransaction?: boolean;
  readonly client: {
    readonly dialect: string;
    readonly pool?: object | undefined;
    acquireConnection(): Promise<MysqlConnection>;
    releaseConnection(connection: MysqlConnection): unknown;
  };
  transaction(
    body: (tx: Transaction) => Promise<unknown>,
    config?: { connection?: unknown },
  ): Promise<unknown>;
}

/** By Knex's name for the dialect. `raw` resolves with the driver's own result. */
const CLIENTS: Readonly<Record<string, { dialect: Dialect; rowsOf(result: never): unknown }>> = {
  postgresql: { dialect: "postgres", rowsOf: (result: { rows: unknown }) => result.rows },
  mysql: { dialect: "mysql", rowsOf: (result: unknown[]) => result[0] },
  sqlite3: { dialect: "sqlite", rowsOf: (result: unknown) => result },
};

/** Knex's `commit` and `rollback` would end the transaction before the ledger has written its rows. */
function withoutEndings<Tx extends KnexTransaction>(tx: Tx, body: Body<Tx>): Promise<unknown> {
  const { commit, rollback } = tx;
  for (const name of ["commit", "rollback"] as const) {
    tx[name] = () => {
      throw notYourTransaction(`tx.${name}()`);
    };
  }
  return body(tx).finally(() => Object.assign(tx, { commit, rollback }));
}

/** Takes a connection from the pool for as long as `use` runs. */
async function withConnection<Tx>(
  { client }: Knex<Tx>,
  use: (connection: MysqlConnection) => Promise<void>,
): Promise<void> {
  const connection = await client.acquireConnection();
  try {
    await use(connection);
  } finally {
    // Knex leaves this on a connection that it was given, and would report later queries as the transaction's.
    Reflect.deleteProperty(connection, "__knexTxId");
    client.releaseConnection(connection);
  }
}

/** A ledger in the database of a Knex instance. */
export function knexLedger<Transaction extends KnexTransaction>(
  knex: Knex<Transaction>,
  options?: OrmLedgerOptions<Transaction>,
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
      pool: () => knex.client.pool ?? knex,
      transaction: (body) => knex.transaction(body),
      hold: (use) =>
        withConnection(knex, (connection) =>
          use(holding(connection, (body) => knex.transaction(body, { connection }))),
        ),
      lend: (body) =>
        withConnection(knex, (own) =>
          LentConnection.during(own, (connection, lent) =>
            knex.transaction((tx) => body(tx, lent), { connection }),
          ),
        ),
      enter: withoutEndings,
      isTransaction: (tx) => tx?.isTransaction === true,
      query: async (tx, text, values) =>
        client.rowsOf((await tx.raw(text.replace(/\$\d+/g, "?"), values)) as never),
      execute: async (tx, text, values) =>
        Object(client.rowsOf((await tx.raw(text, values)) as never)).affectedRows,
      survivesDisconnect: true,
    },
    options,
  );
}
