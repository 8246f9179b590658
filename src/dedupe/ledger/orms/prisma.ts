import { setImmediate as nextTurn } from "node:timers/promises";
import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import { IDLE_TIMEOUT_MS } from "../database.js";
import type { Dialect } from "../dialects/tables.js";
import type { Body, Row } from "../driver.js";
import { Borrower } from "../drivers/ledger-pool.js";
import { type OrmLedgerOptions, ormLedger } from "../drivers/orm.js";
import {
  CALLBACK_IDLE,
  callbackEnded,
  codedError,
  errorKind,
  hadExpired,
  lostTransaction,
} from "../errors.js";
import {
  failingWithBatches,
  nestingBatches,
  type Operation,
  openTransaction,
  type PrismaClient,
  timeoutOf,
} from "./prisma-batches.js";
import { prismaClasses, withRowClasses } from "./row-classes.js";

interface PrismaTransaction {
  $queryRawUnsafe(text: string, ...values: unknown[]): PromiseLike<unknown>;
  $executeRawUnsafe(text: string, ...values: unknown[]): PromiseLike<unknown>;
}

const MAX_SENDS = 5;
/** The longest timeout that Prisma takes. */
const NEVER_MS = 2 ** 31 - 1;

/**
 * Prisma batches the queries that a transaction gets in one tick. If one fails, as a query that has outlived
 * the callback may, it skips the rest and resolves them with undefined. Ours is then sent again, in a tick of its own.
 */
async function answered(send: () => PromiseLike<unknown>): Promise<unknown> {
  for (let sends = 0; sends < MAX_SENDS; sends++) {
    const answer = await send();
    if (answer !== undefined) return answer;
    await nextTurn();
  }
  throw new TypeError(
    "prismaLedger: $queryRawUnsafe resolves with undefined, as a mock does. The ledger needs a real database.",
  );
}

const query = (tx: PrismaTransaction, text: string, values: readonly unknown[]): Promise<unknown> =>
  answered(() => tx.$queryRawUnsafe(text, ...values));

/**
 * Prisma takes back the connection of an expired transaction, and says nothing until the callback has ended. But it
 * refuses a query for that transaction, as soon as it has the connection back.
 */
function reportIfExpired(tx: PrismaTransaction, onExpired: () => void): void {
  query(tx, "SELECT 1", []).catch((error) => hadExpired(error) && onExpired());
}

/** Prisma hides its pool. A client shares it with those that extend it, so the first one stands for it. */
function baseOf(client: { readonly $parent?: object }): object {
  const { $parent } = client;
  // In a deep mock it is a function, which has a `$parent` in turn, without end.
  return $parent && typeof $parent === "object" && $parent !== client ? baseOf($parent) : client;
}

/**
 * Prisma lends nobody its connection, so a client extension does what MySQL's session settings do for other ORMs.
 * After a deadlock it refuses every query, each of which would commit by itself. For that it sends them one at a
 * time, as the connection runs them anyway. And it ends a transaction that is idle, in place of Prisma's own timer.
 */
function mysqlTransaction<Tx>(
  prisma: PrismaClient<Tx>,
  body: Body<Tx>,
  neverEnds: boolean,
): Promise<unknown> {
  let queue: Promise<unknown> = Promise.resolve();
  let refusal: (() => Error) | undefined;
  let sending = false;
  let idle: NodeJS.Timeout | undefined;

  async function send({ args, query }: Operation): Promise<unknown> {
    if (refusal) throw refusal();
    sending = true;
    try {
      return await query(args);
    } catch (error) {
      if (errorKind(error) === "conflict") refusal = () => lostTransaction("MySQL");
      throw error;
    } finally {
      sending = false;
      idle?.refresh();
    }
  }

  function $allOperations(operation: Operation): Promise<unknown> {
    const result = queue.then(() => send(operation));
    queue = result.catch(() => {});
    return result;
  }

  const watched: Body<Tx> = (tx) =>
    new Promise((resolve, reject) => {
      idle = setTimeout(() => {
        if (sending || neverEnds) return;
        const message = `The callback of ledger.once sent no query for ${IDLE_TIMEOUT_MS} ms, so its writes were rolled back.`;
        refusal = () => codedError(CALLBACK_IDLE, message);
        reject(refusal());
      }, IDLE_TIMEOUT_MS);
      // A plain transaction sends no statement of ours after the callback, which would meet the refusal.
      body(tx).then((value) => (refusal ? reject(refusal()) : resolve(value)), reject);
    }).finally(() => {
      clearTimeout(idle);
      idle = undefined;
      refusal ??= callbackEnded;
    });

  return openTransaction(prisma, watched, { extension: { query: { $allOperations } }, timeout: NEVER_MS });
}

/** A ledger in the database of a Prisma client. */
export function prismaLedger<Transaction extends PrismaTransaction>(
  prisma: PrismaClient<Transaction>,
  options: { dialect: Dialect } & OrmLedgerOptions<Transaction>,
): AsyncLedger<Transaction> {
  if (!hasMethods(prisma, "$transaction", "$queryRawUnsafe", "$connect"))
    throw new TypeError("prismaLedger: pass your PrismaClient, not one of its transactions.");
  const dialect = options?.dialect;
  const ledger = ormLedger<Transaction>(
    "prismaLedger",
    {
      dialect,
      transaction: (body) => openTransaction(prisma, body),
      pool: () => baseOf(prisma as object),
      onceTransaction: (body, neverEnds) =>
        dialect === "mysql"
          ? mysqlTransaction(prisma, body, neverEnds)
          : openTransaction(prisma, body, neverEnds ? { timeout: NEVER_MS } : {}),
      borrower: dialect === "postgres" ? new Borrower() : undefined,
      enter(tx, body, { neverEnds, onDiscard }) {
        const expires = options.transaction !== undefined || (dialect === "postgres" && !neverEnds);
        if (!expires || !onDiscard) return failingWithBatches(tx, body);
        const expiry = setTimeout(() => reportIfExpired(tx, onDiscard), timeoutOf(prisma)).unref();
        return failingWithBatches(tx, body).finally(() => clearTimeout(expiry));
      },
      forCallback: nestingBatches,
      isTransaction: (tx) => hasMethods(tx, "$queryRawUnsafe") && !hasMethods(tx, "$connect"),
      query,
      execute: (tx, text, values) => answered(() => tx.$executeRawUnsafe(text, ...values)),
      queryAlone:
        dialect === "mysql"
          ? (text, values) => query(prisma as unknown as PrismaTransaction, text, values) as Promise<Row[]>
          : undefined,
      survivesDisconnect: true,
    },
    options,
  );
  return withRowClasses(ledger, prismaClasses(baseOf(prisma as object)));
}
