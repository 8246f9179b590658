// A payment written through Prisma. Arguments: the contender, the Redis URL, the database's, and the
// compiled Prisma client.
import { PrismaPg } from "@prisma/adapter-pg";
import { prismaLedger } from "graphql-dedupe/sql";
import { Redis } from "ioredis";
import Redlock from "redlock";
import { POOL_SIZE } from "../../../bench/pool-size.js";
import { takeTurns } from "../../../bench/processes/loop.js";
import { freshPayments, type Pay, type Payment, withLedger } from "../../../bench/processes/payment.js";

interface Transaction {
  readonly payment: Record<"create" | "findUnique", (query: object) => Promise<object | null>>;
  $queryRawUnsafe(text: string): Promise<unknown>;
}

const [contender, redisUrl, connectionString, client] = process.argv.slice(2) as [
  keyof typeof CONTENDERS,
  string,
  string,
  string,
];
const { PrismaClient } = await import(client);
const prisma = new PrismaClient({
  adapter: new PrismaPg({ connectionString, max: POOL_SIZE }),
  // The callers outnumber the connections, and on a slow machine wait longer than Prisma's 2 s.
  transactionOptions: { maxWait: 30_000 },
});

const create = (tx: Transaction, data: Payment): Promise<unknown> => tx.payment.create({ data });

const CONTENDERS = {
  "dedupe on Prisma"(): Pay {
    const ledger = prismaLedger<Transaction>(prisma, { dialect: "postgres" });
    return withLedger(redisUrl, ledger, (payment, info) => ledger.once(info, (tx) => create(tx, payment)));
  },

  "Prisma + redlock + a check"(): Pay {
    const redlock = new Redlock([new Redis(redisUrl)]);
    return async (payment) => {
      const { key } = payment;
      const lock = await redlock.acquire([`payment:${key}`], 5000);
      try {
        return await prisma.$transaction(
          async (tx: Transaction) => (await tx.payment.findUnique({ where: { key } })) ?? create(tx, payment),
        );
      } finally {
        await lock.release();
      }
    };
  },
};

takeTurns(await freshPayments(CONTENDERS[contender]()));
