import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { refusingLate, type Send } from "./late-queries.js";
import { ormLedger } from "./sql.js";

interface EntityManager {
  readonly queryRunner?: {
    query(text: string, values: unknown[], structured: true): Promise<{ records: unknown[] }>;
  };
}

interface DataSource<Manager> {
  readonly options: { readonly type: string };
  readonly manager: Manager;
  transaction(body: (manager: Manager) => Promise<unknown>): Promise<unknown>;
}

/** Not SQLite: there TypeORM runs all transactions on one connection, inside each other. */
const DIALECT_OF_TYPE: Readonly<Record<string, Dialect>> = {
  postgres: "postgres",
  mysql: "mysql",
  mariadb: "mysql",
};

/** TypeORM goes on sending a failed transaction's queries until its ROLLBACK has been answered. */
function refuseQueries({ queryRunner }: EntityManager): void {
  const runner = queryRunner as { query: Send };
  runner.query = refusingLate(runner.query.bind(runner), () => true);
}

/** A ledger in the database of a TypeORM data source. `tx` is an `EntityManager`. */
export function typeormLedger<Manager extends EntityManager>(
  dataSource: DataSource<Manager>,
): AsyncLedger<Manager> {
  const dialect =
    hasMethods(dataSource, "transaction", "createQueryRunner") && DIALECT_OF_TYPE[dataSource.options.type];
  if (!dialect)
    throw new TypeError('typeormLedger: pass your DataSource, of type "postgres", "mysql" or "mariadb".');
  return ormLedger<Manager>(
    "typeormLedger",
    {
      dialect,
      transaction: (body) =>
        dataSource.transaction((manager) =>
          body(manager).catch((error) => {
            refuseQueries(manager);
            throw error;
          }),
        ),
      // The manager's own `query` answers a DELETE with [rows, count].
      query: async ({ queryRunner }, text, values) => (await queryRunner?.query(text, values, true))?.records,
    },
    { survivesDisconnect: true },
  );
}
