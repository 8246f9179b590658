// The driver for any ORM that can run a transaction and raw SQL. The ORM alone begins and ends the transaction.
import type { GraphQLResolveInfo } from "graphql";
import { checkOptions, hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import { mysqlDatabase } from "../dialects/mysql.js";
import { type PostgresOptions, postgresDatabase } from "../dialects/postgres.js";
import { sqliteDatabase } from "../dialects/sqlite.js";
import { assertDialect, type Dialect } from "../dialects/tables.js";
import type { Body, Driver, Opening, Row, Session, Statement, Value } from "../driver.js";
import { errorKind, fromDatabase, maybeAfterCommit, throwFromDatabase } from "../errors.js";
import { ledgerOn } from "../ledger.js";
import { awaited, runAsync } from "../program.js";
import { withSweepTimeout } from "../sweeper.js";
import { type HeldConnection, withSettings } from "./held-connection.js";
import type { Borrower } from "./ledger-pool.js";
import type { LentConnection } from "./lent-connection.js";
import { POOL_OPTIONS, type PoolOptions, withPoolLimit } from "./pool-limit.js";

export interface SqlLedgerOptions<Transaction> extends PoolOptions {
  dialect: Dialect;
  /** Runs `body(tx)` in a new transaction of your ORM. Rolls back if it throws, and rejects if the commit fails. */
  transaction(body: Body<Transaction>): PromiseLike<unknown>;
  /** Resolves with the rows, as objects. `text` has the dialect's placeholders, once each and in order. */
  query(tx: Transaction, text: string, values: (string | number)[]): unknown;
}

export interface OrmLedgerOptions<Transaction> extends PoolOptions {
  /**
   * Opens the transaction of `once`, which must be a new one, and runs `body(tx)` in it. Rolls back if that
   * throws, and rejects if the commit fails. The ledger's other transactions do not use it.
   */
  transaction?: ((body: Body<Transaction>, info: GraphQLResolveInfo) => PromiseLike<unknown>) | undefined;
}

export type LentBody<Tx> = (tx: Tx, connection: LentConnection | undefined) => Promise<unknown>;

/** What one of our own adapters knows about its ORM. */
export interface Adapter<Tx> extends SqlLedgerOptions<Tx>, PostgresOptions {
  /** The pool, or an object that all ledgers on a hidden one share. */
  pool?(): object;
  /** Stands in for `transaction` where the user's callback will run. */
  onceTransaction?: ((body: Body<Tx>, neverEnds: boolean) => PromiseLike<unknown>) | undefined;
  /** Runs a write on MySQL, and resolves with the server's count of affected rows. */
  execute?(tx: Tx, text: string, values: Value[]): Promise<unknown>;
  /** Runs a statement outside any transaction, which spares it a BEGIN and a COMMIT. */
  queryAlone?: ((text: string, values: Value[]) => Promise<readonly Row[]>) | undefined;
  /** Takes a MySQL connection from the pool for as long as `use` runs. */
  hold?(use: (connection: HeldConnection<Tx>) => Promise<void>): PromiseLike<unknown>;
  /** Stands in for `transaction` on PostgreSQL, for an ORM that can be given a connection. */
  lend?(body: LentBody<Tx>): PromiseLike<unknown>;
  /** For an ORM that cannot, but may have been given a `ledgerPool`. */
  borrower?: Borrower | undefined;
  /** Runs around the body of every transaction, whoever has opened it. */
  enter?(tx: Tx, body: Body<Tx>, opening: Opening): Promise<unknown>;
  /** Whether the ORM may run the user's hooks after its COMMIT, and reject with their errors. */
  hasCommitHooks?: boolean;
  /** What the user's callback gets in place of `tx`. */
  forCallback?(tx: Tx): Tx;
  /** Tells the ORM's transaction from its client, where every statement would commit by itself. */
  isTransaction?(tx: Tx): boolean;
}

function ormDriver<Tx>(
  name: string,
  orm: Adapter<Tx>,
  { transaction: openOnce }: OrmLedgerOptions<Tx>,
): Driver {
  function sessionOf(tx: Tx, held: HeldConnection<Tx> | undefined): Session {
    let sent = 0;
    async function send({ text, values }: Statement): Promise<unknown> {
      try {
        sent++;
        return await orm.query(tx, text, [...values]);
      } catch (error) {
        // Knex, as MikroORM uses it, hides that its BEGIN has met a dead connection.
        if (sent === 1 && /Transaction query already complete/.test(String(error)))
          throw Object.assign(new Error("The ORM could not begin a transaction.", { cause: error }), {
            code: "08006",
          });
        throw fromDatabase(error);
      }
    }
    async function query(statement: Statement): Promise<readonly Row[]> {
      const rows = await send(statement);
      // Anything else, taken for "no rows", would let every duplicate through.
      if (Array.isArray(rows) && !rows.some((row) => Array.isArray(row) || typeof row !== "object"))
        return rows;
      throw new TypeError(
        `${name}: a query must resolve with an array of rows, each an object by column name.`,
      );
    }
    async function execute({ text, values }: Statement): Promise<number> {
      const affected = held?.execute?.(text, [...values]) ?? orm.execute?.(tx, text, [...values]);
      return Number(await affected?.catch(throwFromDatabase));
    }
    return {
      query,
      send: held?.execute ? execute : send,
      execute: orm.execute && execute,
      hasSettings: held !== undefined,
      run: (callback) => callback((orm.forCallback?.(tx) ?? tx) as never),
    };
  }

  const transaction: Driver["transaction"] = async (program, opening = {}) => {
    const { info, neverEnds = false, settings } = opening;
    // The body's own outcome counts: an ORM may drop its value, or replace its error with that of the ROLLBACK.
    let running: Promise<unknown> | undefined;
    let connection: LentConnection | undefined;
    async function run(session: Session, lent: LentConnection | undefined): Promise<unknown> {
      connection = orm.borrower ? await orm.borrower.connectionOf(session) : lent;
      return connection ? connection.run(program, session) : runAsync(program(session));
    }
    const bodyWith = (held?: HeldConnection<Tx>, lent?: LentConnection): Body<Tx> => {
      const body: Body<Tx> = (tx) => (running = run(sessionOf(tx, held), lent));
      return (tx) => orm.enter?.(tx, body, opening) ?? body(tx);
    };
    const checked: Body<Tx> = async (tx) => {
      if (orm.isTransaction?.(tx) !== false) return bodyWith()(tx);
      throw new TypeError(`${name}: transaction must call its body with the transaction that it has opened.`);
    };
    const open = (): PromiseLike<unknown> =>
      info && orm.onceTransaction ? orm.onceTransaction(bodyWith(), neverEnds) : orm.transaction(bodyWith());
    try {
      if (info && openOnce) await openOnce(checked, info);
      else if (settings && orm.hold) await orm.hold((held) => withSettings(held, settings, bodyWith(held)));
      else if (orm.dialect === "postgres" && orm.lend)
        await orm.lend((tx, lent) => bodyWith(undefined, lent)(tx));
      else await (orm.borrower?.announcing(open) ?? open());
    } catch (error) {
      // The ORM is done with its connection, though the callback may hang.
      opening.onDiscard?.();
      await running;
      // Prisma's error for a COMMIT leaves out what the ledger needs to know of its own statements.
      if (errorKind(connection?.commitError)) throw fromDatabase(connection?.commitError);
      throw fromDatabase(orm.hasCommitHooks || (info && openOnce) ? maybeAfterCommit(error) : error);
    }
    if (!running)
      throw new TypeError(`${name}: transaction must call its body, and return the ORM's promise.`);
    return running as Promise<never>;
  };
  return {
    transaction,
    appliesSettings: (info) => orm.hold !== undefined && !(info && openOnce),
    query: (statement) =>
      orm.queryAlone?.(statement.text, [...statement.values]).catch(throwFromDatabase) ??
      transaction((session) => awaited(session.query(statement))),
  };
}

/** `name` is the adapter's, for errors. `options` are its user's. */
export function ormLedger<Tx>(
  name: string,
  orm: Adapter<Tx>,
  options: OrmLedgerOptions<Tx> = {},
): AsyncLedger<Tx> {
  assertDialect(orm.dialect, name);
  if (typeof options === "function" || !["function", "undefined"].includes(typeof options.transaction))
    throw new TypeError(`${name}: the options must be { transaction }, with a function (body, info).`);
  checkOptions(name, { maxTransactions: options.maxTransactions }, POOL_OPTIONS);
  const driver = ormDriver(name, orm, options);
  if (orm.dialect === "sqlite") return ledgerOn(sqliteDatabase(driver, { driverLocks: false }));
  const database = orm.dialect === "mysql" ? mysqlDatabase(driver) : postgresDatabase(driver, orm);
  const { borrower } = orm;
  const reveal = borrower && (() => borrower.findPool(() => driver.transaction(() => awaited(undefined))));
  return ledgerOn(withPoolLimit(withSweepTimeout(database), () => orm.pool?.() ?? orm, options, reveal));
}

/** A ledger on any ORM that can run a transaction and raw SQL. */
export function sqlLedger<Transaction>(options: SqlLedgerOptions<Transaction>): AsyncLedger<Transaction> {
  if (!hasMethods(options, "transaction", "query"))
    throw new TypeError("sqlLedger: pass { dialect, transaction, query }, the last two as functions.");
  return ormLedger(
    "sqlLedger",
    {
      dialect: options.dialect,
      transaction: (body) => options.transaction(body),
      query: (tx, text, values) => options.query(tx, text, values),
      hasCommitHooks: true,
      survivesDisconnect: false,
    },
    { maxTransactions: options.maxTransactions },
  );
}
