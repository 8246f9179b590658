import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import type { Body } from "../driver.js";
import { holding, type MysqlConnection } from "../drivers/held-connection.js";
import { endsTransaction, refusingLate, type Send } from "../drivers/late-queries.js";
import { LentConnection } from "../drivers/lent-connection.js";
import { type LentBody, type OrmLedgerOptions, ormLedger } from "../drivers/orm.js";
import type { PgClient } from "../drivers/pg-connection.js";
import { leftOpen } from "../errors.js";
import { typeormClasses, withRowClasses } from "./row-classes.js";

interface EntityManager {
  readonly queryRunner?: {
    readonly isTransactionActive: boolean;
    connect(): Promise<Pick<PgClient, "on" | "off">>;
    query(
      text: string,
      values: unknown[],
      structured: true,
    ): Promise<{ records: unknown[]; affected?: number }>;
  };
}

interface Transacting<Manager> {
  transaction(body: (manager: Manager) => Promise<unknown>): Promise<unknown>;
}

interface DataSource<Manager> extends Transacting<Manager> {
  readonly options: { readonly type: string };
  readonly manager: Manager;
  readonly driver: object;
  createQueryRunner(): {
    readonly manager: Transacting<Manager>;
    connect(): Promise<MysqlConnection>;
    release(): Promise<void>;
  };
}

/** Not SQLite: there TypeORM runs all transactions on one connection, inside each other. */
const DIALECT_OF_TYPE: Readonly<Record<string, Dialect>> = {
  postgres: "postgres",
  mysql: "mysql",
  mariadb: "mysql",
};

/** Wraps `query` on the one runner that serves this transaction. */
function wrapQuery({ queryRunner }: EntityManager, wrap: (send: Send) => Send): void {
  const runner = queryRunner as unknown as { query: Send };
  runner.query = wrap(runner.query.bind(runner));
}

/** While a nested transaction is open, TypeORM rolls back only that, and releases the connection all the same. */
const rollingBackAll =
  (send: Send): Send =>
  (...args) =>
    /^ROLLBACK TO SAVEPOINT /.test(String(args[0])) ? send("ROLLBACK") : send(...args);

/** How many transactions are open on the manager, one inside another. */
const depthOf = ({ queryRunner }: EntityManager): number => Object(queryRunner).transactionDepth;

/** TypeORM would take a nested transaction that is still open for the one to commit, and report a success. */
async function closingNested<Manager extends EntityManager>(
  manager: Manager,
  body: Body<Manager>,
): Promise<unknown> {
  const depth = depthOf(manager);
  const value = await body(manager);
  if (depthOf(manager) > depth) throw leftOpen();
  return value;
}

/** On PostgreSQL, TypeORM hands a connection back to its pool as soon as it fails. */
async function reportingLoss(
  { queryRunner }: EntityManager,
  onLost: () => void,
  run: () => Promise<unknown>,
): Promise<unknown> {
  const client = await queryRunner?.connect();
  client?.on("error", onLost);
  return run().finally(() => client?.off("error", onLost));
}

/** TypeORM goes on sending a failed transaction's queries until its ROLLBACK has been answered. */
function refusingLateQueries<Manager extends EntityManager>(
  manager: Manager,
  body: Body<Manager>,
): Promise<unknown> {
  return body(manager).catch((error) => {
    wrapQuery(manager, (send) => rollingBackAll(refusingLate(send, () => true)));
    throw error;
  });
}

/** A subscriber may write on the same connection after the COMMIT or the ROLLBACK, and must find autocommit as it was. */
function restoringAtEnd<Manager extends EntityManager>(
  body: Body<Manager>,
  restore: () => Promise<void>,
): Body<Manager> {
  return (manager) =>
    body(manager).finally(() =>
      wrapQuery(manager, (send) => async (...args) => {
        const result = await send(...args);
        if (endsTransaction(args[0])) await restore();
        return result;
      }),
    );
}

/** Whether a subclass or a library has replaced the data source's `transaction`, which a runner's would pass by. */
function hasOwnTransaction(dataSource: object): boolean {
  let definitions = 0;
  for (let level = dataSource; level; level = Object.getPrototypeOf(level))
    if (Object.hasOwn(level, "transaction")) definitions++;
  return definitions > 1;
}

/** Runs the transaction on a runner of the ledger's own, whose queries reach its connection through a stand-in. */
async function lend<Manager>(dataSource: DataSource<Manager>, body: LentBody<Manager>): Promise<unknown> {
  if (hasOwnTransaction(dataSource)) return dataSource.transaction((manager) => body(manager, undefined));
  const runner = dataSource.createQueryRunner();
  const release = runner.release.bind(runner);
  try {
    return await LentConnection.during(await runner.connect(), (client, lent) => {
      runner.connect = async () => client;
      // The callback may call this, and so does the data source when it is destroyed.
      runner.release = () => {
        lent?.end();
        return release();
      };
      return runner.manager.transaction((manager) => body(manager, lent));
    });
  } finally {
    await release();
  }
}

/** A ledger in the database of a TypeORM data source. `tx` is an `EntityManager`. */
export function typeormLedger<Manager extends EntityManager>(
  dataSource: DataSource<Manager>,
  options?: OrmLedgerOptions<Manager>,
): AsyncLedger<Manager> {
  const dialect =
    hasMethods(dataSource, "transaction", "createQueryRunner") && DIALECT_OF_TYPE[dataSource.options.type];
  if (!dialect)
    throw new TypeError('typeormLedger: pass your DataSource, of type "postgres", "mysql" or "mariadb".');
  const ledger = ormLedger<Manager>(
    "typeormLedger",
    {
      dialect,
      pool() {
        // Its drivers for PostgreSQL and for MySQL. The latter has no single pool if there are replicas.
        const { master, pool } = dataSource.driver as { master?: object; pool?: object };
        return master ?? pool ?? dataSource;
      },
      transaction: (body) => dataSource.transaction(body),
      async hold(use) {
        const runner = dataSource.createQueryRunner();
        const release = runner.release.bind(runner);
        // A callback that calls this would put the connection in the pool, with its transaction and our settings.
        runner.release = async () => {};
        try {
          const connection = await runner.connect();
          await use(
            holding(connection, (body, restore) => runner.manager.transaction(restoringAtEnd(body, restore))),
          );
        } finally {
          await release();
        }
      },
      lend: (body) => lend(dataSource, body),
      enter(manager, body, { onDiscard }) {
        const run = (): Promise<unknown> => refusingLateQueries(manager, () => closingNested(manager, body));
        return dialect === "postgres" && onDiscard ? reportingLoss(manager, onDiscard, run) : run();
      },
      hasCommitHooks: true,
      isTransaction: (manager) => manager?.queryRunner?.isTransactionActive === true,
      // The manager's own `query` answers a DELETE with [rows, count].
      query: async ({ queryRunner }, text, values) => (await queryRunner?.query(text, values, true))?.records,
      execute: async ({ queryRunner }, text, values) =>
        (await queryRunner?.query(text, values, true))?.affected,
      survivesDisconnect: true,
    },
    options,
  );
  return withRowClasses(ledger, typeormClasses(dataSource));
}
