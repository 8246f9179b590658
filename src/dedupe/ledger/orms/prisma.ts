import { setImmediate as nextTurn } from "node:timers/promises";
import { hasMethods } from "../../options.js";
import type { AsyncLedger } from "../../types.js";
import type { Dialect } from "../dialects/tables.js";
import { ormLedger } from "./sql.js";

interface PrismaTransaction {
  $queryRawUnsafe(text: string, ...values: unknown[]): PromiseLike<unknown>;
}

/** A Prisma client, by its shape. The type of `tx` is taken from its last overload of `$transaction`. */
interface PrismaClient<Transaction> {
  $transaction(body: (tx: Transaction) => Promise<unknown>, options?: { timeout?: number }): Promise<unknown>;
}

/**
 * If Prisma's own timer ended a transaction on MySQL, the connection would go back to the pool with the
 * ledger's settings still on it. There the ledger's idle timeout does that job.
 */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };

/**
 * Prisma batches the queries that a transaction gets in one tick. If one fails, as a query that has outlived
 * the callback may, it skips the rest and resolves them with undefined. Ours is then sent again, in a tick of its own.
 */
async function query(tx: PrismaTransaction, text: string, values: readonly unknown[]): Promise<unknown> {
  for (;;) {
    const rows = await tx.$queryRawUnsafe(text, ...values);
    if (rows !== undefined) return rows;
    await nextTurn();
  }
}

/** A ledger in the database of a Prisma client. */
export function prismaLedger<Transaction extends PrismaTransaction>(
  prisma: PrismaClient<Transaction>,
  options: { dialect: Dialect },
): AsyncLedger<Transaction> {
  if (!hasMethods(prisma, "$transaction", "$queryRawUnsafe", "$connect"))
    throw new TypeError("prismaLedger: pass your PrismaClient, not one of its transactions.");
  const dialect = options?.dialect;
  return ormLedger<Transaction>(
    "prismaLedger",
    {
      dialect,
      transaction: (body) => prisma.$transaction(body, dialect === "mysql" ? NO_TIMEOUT : undefined),
      query,
    },
    { survivesDisconnect: true },
  );
}
