import { prismaLedger } from "../../../../src/dedupe/sql.js";
import type { Client, Target } from "../../../ledger/stack.js";
import { generatedClient } from "../prisma-generate.js";

const ADAPTERS = {
  async postgres(connectionString: string, max: number) {
    const { PrismaPg } = await import("@prisma/adapter-pg");
    return new PrismaPg({ connectionString, max });
  },
  async mysql(url: string, connectionLimit: number) {
    const { PrismaMariaDb } = await import("@prisma/adapter-mariadb");
    const { hostname: host, port, username: user, pathname } = new URL(url);
    return new PrismaMariaDb({
      host,
      port: Number(port),
      user,
      database: pathname.slice(1),
      connectionLimit,
    });
  },
  async sqlite(path: string) {
    const { PrismaBetterSqlite3 } = await import("@prisma/adapter-better-sqlite3");
    return new PrismaBetterSqlite3({ url: `file:${path}` });
  },
};

export async function connect({ url, dialect, connections }: Target, adapter?): Promise<Client> {
  const { PrismaClient } = await import(await generatedClient(dialect));
  const db = new PrismaClient({ adapter: adapter ?? (await ADAPTERS[dialect](url, connections)) });
  return {
    ledger: prismaLedger(db, { dialect }),
    db,
    insert: (tx, item) => tx.sale.createMany({ data: { item } }),
    raw: (tx, sql) => (sql.startsWith("select") ? tx.$queryRawUnsafe(sql) : tx.$executeRawUnsafe(sql)),
    close: () => db.$disconnect(),
  };
}
