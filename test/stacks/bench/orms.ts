// A payment written through a database library. Arguments: the contender, the Redis URL, the database's, the
// library, and for Prisma its compiled client.
import { memoryStore } from "graphql-dedupe";
import * as sql from "graphql-dedupe/sql";
import { Redis } from "ioredis";
import Redlock from "redlock";
import { POOL_SIZE } from "../../../bench/pool-size.js";
import { dedupeWith, guarded, type Resolver } from "../../../bench/processes/guarded.js";
import { takeTurns } from "../../../bench/processes/loop.js";
import {
  freshPayments,
  IDEMPOTENT,
  insert,
  type Payment,
  poolOn,
  sdlWith,
  withLedger,
} from "../../../bench/processes/payment.js";

export type Library = keyof typeof LIBRARIES;
export type Contender = keyof typeof CONTENDERS;

const [contender, redisUrl, url, library, prismaClient] = process.argv.slice(2) as [
  Contender,
  string,
  string,
  Library,
  string,
];
const dialect = url.startsWith("mysql") ? "mysql" : "postgres";

// Under --against, the other commit may have no `ledgerPool`.
const { knexLedger, kyselyLedger, ledgerPool = (pool) => pool, pgLedger, prismaLedger, typeormLedger } = sql;
const hiddenPool = () => (contender.startsWith("dedupe") ? ledgerPool(poolOn(url)) : poolOn(url));

/** Each gives its ledger, its own transaction, and how it writes a payment. `find` is for the hand-wired check. */
const LIBRARIES = {
  async pg() {
    const pool = poolOn(url);
    async function transaction(body) {
      const client = await pool.connect();
      await client.query("begin");
      await body(client);
      await client.query("commit");
      client.release();
    }
    return { ledger: pgLedger(pool), transaction, create: insert };
  },

  async Prisma() {
    const { PrismaClient } = await import(prismaClient);
    const adapter =
      dialect === "mysql"
        ? new (await import("@prisma/adapter-mariadb")).PrismaMariaDb(url)
        : new (await import("@prisma/adapter-pg")).PrismaPg(hiddenPool());
    // The callers outnumber the connections, and on a slow machine wait longer than Prisma's 2 s.
    const db = new PrismaClient({ adapter, transactionOptions: { maxWait: 30_000 } });
    return {
      ledger: prismaLedger(db, { dialect }),
      transaction: (body) => db.$transaction(body),
      find: (tx, key) => tx.payment.findUnique({ where: { key } }),
      create: (tx, data) => tx.payment.create({ data }),
    };
  },

  async Kysely() {
    const { Kysely, PostgresDialect } = await import("kysely");
    const db = new Kysely({ dialect: new PostgresDialect({ pool: hiddenPool() }) });
    return {
      ledger: kyselyLedger(db, { dialect }),
      transaction: (body) => db.transaction().execute(body),
      find: (tx, key) => tx.selectFrom("payments").selectAll().where("key", "=", key).executeTakeFirst(),
      create: (tx, payment) => tx.insertInto("payments").values(payment).returningAll().executeTakeFirst(),
    };
  },

  async Knex() {
    const { default: knex } = await import("knex");
    const db = knex({
      client: dialect === "mysql" ? "mysql2" : "pg",
      connection: url,
      pool: { max: POOL_SIZE },
    });
    return {
      ledger: knexLedger(db),
      transaction: (body) => db.transaction(body),
      find: (tx, key) => tx("payments").where({ key }).first(),
      create: async (tx, payment) =>
        dialect === "mysql"
          ? { id: (await tx("payments").insert(payment))[0], ...payment }
          : (await tx("payments").insert(payment, "*"))[0],
    };
  },

  async TypeORM() {
    const { DataSource, EntitySchema } = await import("typeorm");
    const id = { type: "int", primary: true, generated: true };
    const columns = { id, key: { type: "text" }, cents: { type: "int" } };
    const payments = new EntitySchema({ name: "Payment", tableName: "payments", columns });
    const db = await new DataSource({
      type: "postgres",
      url,
      poolSize: POOL_SIZE,
      entities: [payments],
    }).initialize();
    return {
      ledger: typeormLedger(db),
      transaction: (body) => db.transaction(body),
      find: (manager, key) => manager.findOneBy(payments, { key }),
      create: (manager, payment) => manager.save(payments, { ...payment }),
    };
  },

  async Drizzle() {
    const { drizzle } = await import("drizzle-orm/better-sqlite3");
    const { integer, sqliteTable, text } = await import("drizzle-orm/sqlite-core");
    const { sqliteLedger } = await import("graphql-dedupe/drizzle");
    const db = drizzle(url);
    db.$client.exec("pragma journal_mode = wal; pragma synchronous = full");
    const payments = sqliteTable("payments", { id: integer().primaryKey(), key: text(), cents: integer() });
    return {
      ledger: sqliteLedger(db),
      transaction: async (body) => db.transaction(body),
      create: (tx, payment) => tx.insert(payments).values(payment).returning().get(),
    };
  },
};

const { ledger, transaction, find, create } = await LIBRARIES[library]();
const createOnce: Resolver<Payment> = (payment, info) => ledger.once(info, (tx) => create(tx, payment));

const CONTENDERS = {
  "dedupe on Redis": () => freshPayments(withLedger(redisUrl, ledger, createOnce)),

  "redlock + a check"() {
    const redlock = new Redlock([new Redis(redisUrl)]);
    return freshPayments(async (payment) => {
      const lock = await redlock.acquire([`payment:${payment.key}`], 5000);
      try {
        return {
          id: (await transaction(async (tx) => (await find(tx, payment.key)) ?? create(tx, payment))).id,
        };
      } finally {
        await lock.release();
      }
    });
  },

  "dedupe in memory": () =>
    freshPayments(guarded(sdlWith(IDEMPOTENT), dedupeWith({ store: memoryStore(), ledger }), createOnce)),

  async unguarded() {
    const pay = (n) => transaction((tx) => create(tx, { key: `key ${n}`, cents: 900 }));
    await pay("first");
    return pay;
  },
};

takeTurns(await CONTENDERS[contender]());
