// The driver for a pg.Pool. It owns the connection, so the ledger's statements travel with BEGIN and
// COMMIT, and cost no round trip of their own.
import { checkOptions } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Callback } from "../database.js";
import { postgresDatabase } from "../dialects/postgres.js";
import type { Driver, Row, Session, Statement } from "../driver.js";
import { callbackEnded, fromDatabase, notYourTransaction, throwFromDatabase } from "../errors.js";
import { ledgerOn } from "../ledger.js";
import { runAsync } from "../program.js";
import { withSweepTimeout } from "../sweeper.js";
import { type PgClient, PgConnection } from "./pg-connection.js";
import { POOL_OPTIONS, type PoolOptions, withPoolLimit } from "./pool-limit.js";

interface PgPool {
  readonly ending: boolean;
  connect(callback: (error: Error | undefined, client: PgClient) => void): void;
  query(config: Statement & { query_timeout: number | undefined }): Promise<{ rows: Row[] }>;
}

export function isPgPool(value: unknown): value is PgPool {
  return typeof (value as { totalCount?: unknown } | undefined)?.totalCount === "number";
}

/** Calls the user's callback with a transaction object that runs its queries on this client. */
export type Enter = (client: PgClient, callback: Callback) => unknown;

const BEGIN: Statement = { text: "BEGIN", values: [] };
const COMMIT: Statement = { text: "COMMIT", values: [] };

/** What a helper that expects a plain client would send. A rollback to a savepoint is harmless. */
const TRANSACTION_CONTROL = /^\s*(begin|start|commit|end|abort|rollback(?!(\s+\w+)?\s+to\b))\b/i;

/** pg's other two ways to query: with a cursor or a stream, and with a function to call back. */
function returnsNoPromise(args: readonly unknown[]): boolean {
  return (
    typeof (args[0] as { submit?: unknown } | undefined)?.submit === "function" ||
    typeof args.at(-1) === "function"
  );
}

class PgSession implements Session {
  readonly holdsBack = true;
  readonly #connection: PgConnection;
  readonly #enter: Enter;
  #heldBack: Statement[] = [BEGIN];

  constructor(connection: PgConnection, enter: Enter) {
    this.#connection = connection;
    this.#enter = enter;
  }

  query(statement: Statement): Promise<readonly Row[]> {
    const statements = [...this.#heldBack.splice(0), statement];
    const rows =
      statements[0] === BEGIN ? this.#connection.firstBatch(statements) : this.#connection.batch(statements);
    return rows.catch(throwFromDatabase);
  }

  send(statement: Statement): void {
    this.#heldBack.push(statement);
  }

  /**
   * The callback's client works only until the callback ends. A branch that outlives it, as under a
   * rejected `Promise.all`, would otherwise write after the ROLLBACK, or into another call's transaction.
   */
  async run(callback: Callback): Promise<unknown> {
    const connection = this.#connection;
    let ended = false;
    const query = (...args: unknown[]): unknown => {
      const send = (): Promise<unknown> => {
        if (ended) throw callbackEnded();
        const control = TRANSACTION_CONTROL.exec((args[0] as { text?: string })?.text ?? String(args[0]));
        if (control) throw notYourTransaction(control[0].trim().toUpperCase());
        return connection.client.query(...args) as Promise<unknown>;
      };
      return returnsNoPromise(args) ? send() : connection.watched(send);
    };
    const release = (): never => {
      throw new Error("The ledger releases its own connection. Do not call tx.release().");
    };
    try {
      return await this.#enter(
        Object.create(connection.client, { query: { value: query }, release: { value: release } }),
        callback,
      );
    } finally {
      ended = true;
    }
  }
}

/** Not the pool's promise: an error that arrives before that has resolved would find no listener, and crash the process. */
function connectionOf(pool: PgPool, onDiscard?: () => void): Promise<PgConnection> {
  return new Promise((resolve, reject) =>
    pool.connect((error, client) => {
      if (error) return reject(fromDatabase(error));
      const giveBack = (failure?: Error): void => {
        client.release(failure);
        if (failure) onDiscard?.();
      };
      resolve(new PgConnection(client, giveBack));
    }),
  );
}

function pgDriver(pool: PgPool, enter: Enter): Driver {
  return {
    async transaction(body, opening) {
      const connection = await connectionOf(pool, opening?.onDiscard);
      const session = new PgSession(connection, enter);
      try {
        const value = await runAsync(body(session));
        await session.query(COMMIT);
        return value;
      } catch (error) {
        const cause = connection.failure ?? error;
        await connection.rollBack();
        throw cause;
      } finally {
        connection.release();
      }
    },
    query: async (statement, timeoutMs) =>
      (await pool.query({ ...statement, query_timeout: timeoutMs }).catch(throwFromDatabase)).rows,
    isClosed: () => pool.ending,
  };
}

export function ledgerOnPool<Tx>(pool: PgPool, enter: Enter, options: PoolOptions): AsyncLedger<Tx> {
  const database = postgresDatabase(pgDriver(pool, enter), { survivesDisconnect: true });
  return ledgerOn(withPoolLimit(withSweepTimeout(database), () => pool, options));
}

/** A `pg.Pool`, by its shape. Both overloads are named, so that the type of `tx` is taken from the first. */
interface Pool<Client> {
  readonly totalCount: number;
  connect(): Promise<Client>;
  connect(callback: never): void;
}

/** A ledger in the database of a `pg.Pool`. `tx` is one of its clients. */
export function pgLedger<Client>(pool: Pool<Client>, options: PoolOptions = {}): AsyncLedger<Client> {
  if (!isPgPool(pool))
    throw new TypeError("pgLedger: pass a pg.Pool. Calls cannot share a single pg.Client.");
  checkOptions("pgLedger", options, POOL_OPTIONS);
  return ledgerOnPool(pool, (client, callback) => callback(client as never), options);
}
