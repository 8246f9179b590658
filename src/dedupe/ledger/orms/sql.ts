import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import { mysqlDatabase } from "../dialects/mysql.js";
import { type PostgresOptions, postgresDatabase } from "../dialects/postgres.js";
import { sqliteDatabase } from "../dialects/sqlite.js";
import { assertDialect, type Dialect } from "../dialects/tables.js";
import { type Orm, ormDriver } from "../drivers/orm.js";
import { ledgerOn } from "../ledger.js";

export interface SqlLedgerOptions<Transaction> extends Orm<Transaction> {
  dialect: Dialect;
}

/** `sqlLedger` for our own adapters, which know their ORM. `user` names the adapter in errors. */
export function ormLedger<Tx>(
  user: string,
  options: SqlLedgerOptions<Tx>,
  postgres: PostgresOptions,
): AsyncLedger<Tx> {
  assertDialect(options.dialect, user);
  const driver = ormDriver(options);
  if (options.dialect === "postgres") return ledgerOn(postgresDatabase(driver, postgres));
  return ledgerOn(
    options.dialect === "mysql" ? mysqlDatabase(driver) : sqliteDatabase(driver, { driverLocks: false }),
  );
}

/** A ledger on any ORM that can run a transaction and raw SQL. */
export function sqlLedger<Transaction>(options: SqlLedgerOptions<Transaction>): AsyncLedger<Transaction> {
  if (!hasMethods(options, "transaction", "query"))
    throw new TypeError("sqlLedger: pass { dialect, transaction, query }, the last two as functions.");
  return ormLedger("sqlLedger", options, { survivesDisconnect: false });
}
