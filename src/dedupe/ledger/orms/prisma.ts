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

/** A ledger in the database of a Prisma client. */
export function prismaLedger<Transaction extends PrismaTransaction>(
  prisma: PrismaClient<Transaction>,
  options: { dialect: Dialect },
): AsyncLedger<Transaction> {
  if (!hasMethods(prisma, "$transaction", "$queryRawUnsafe"))
    throw new TypeError("prismaLedger: pass your PrismaClient.");
  const dialect = options?.dialect;
  return ormLedger<Transaction>(
    "prismaLedger",
    {
      dialect,
      transaction: (body) => prisma.$transaction(body, dialect === "mysql" ? NO_TIMEOUT : undefined),
      query: (tx, text, values) => tx.$queryRawUnsafe(text, ...values),
    },
    { survivesDisconnect: true },
  );
}
