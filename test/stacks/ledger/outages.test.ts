// A database that fails, on every stack. A proxy stands between it and the ORM.
import { drizzle } from "drizzle-orm/mysql2";
import knex from "knex";
import { createPool } from "mysql2/promise";
import pg from "pg";
import { Sequelize } from "sequelize";
import { describe, expect, test } from "vitest";
import { mysqlLedger } from "../../../src/dedupe/drizzle.js";
import { knexLedger, pgLedger, sqlLedger } from "../../../src/dedupe/sql.js";
import { PG, type Stack } from "../../ledger/stack.js";
import { loadFirst, ownRig, type Rig, unavailable, withoutSweep } from "../../ledger/suite/rig.js";
import { startProxy, type TcpProxy } from "../../support/proxy.js";
import {
  DRIZZLE_MYSQL,
  KNEX_MYSQL,
  KYSELY_MYSQL,
  MIKRO_ORM_MYSQL,
  PRISMA_MYSQL,
  PRISMA_POSTGRES,
  stacksOn,
} from "./stacks.js";

const TEA = 'replay(item: "tea")';

async function behindProxy(t, stack: Stack) {
  let proxy: TcpProxy;
  async function route(url: string) {
    proxy = await startProxy(Number(new URL(url).port));
    return proxy.reroute(url);
  }
  t.onTestFinished(() => proxy.stop());
  const rig = await ownRig(t, stack, { connections: 1, route });
  return { rig, proxy };
}

async function expectUnavailable(rig: Rig, context?: object, ledger = rig.ledger): Promise<void> {
  const server = rig.server({ ledger: withoutSweep(ledger) });
  const error = await server.error(TEA, context);

  expect(error.extensions, error.message).toMatchObject({ code: "DEDUPE_UNAVAILABLE", retryable: true });
  expect(error.message).not.toMatch(/127\.0\.0\.1|dedupe_claims/);
  expect(server.events("storeError")).toMatchObject([{ operation: "ledger", error: expect.any(Error) }]);
}

const STACKS = [...stacksOn("postgres"), ...stacksOn("mysql"), KNEX_MYSQL, KYSELY_MYSQL, MIKRO_ORM_MYSQL];
loadFirst(STACKS);

for (const stack of STACKS) {
  describe(`on ${stack.name}, the client is told to retry`, {
    concurrent: true,
    skip: unavailable(stack),
  }, () => {
    test("when the database is down", async (t) => {
      const { rig, proxy } = await behindProxy(t, stack);
      await proxy.stop();

      await expectUnavailable(rig);
    });

    test("when the reply to the COMMIT is lost, and its retry is a replay", async (t) => {
      const { rig, proxy } = await behindProxy(t, stack);
      const finish = () => {
        proxy.dropResponseTo(/commit/i);
        return "sold";
      };

      await expectUnavailable(rig, { finish });
      expect([await rig.call(TEA), await rig.sales()]).toEqual(["sold", ["tea"]]);
    });

    // postgres.js 3.4 then throws from a timer of its own, as it sends its ROLLBACK.
    if (stack.name.endsWith("postgres.js")) return;

    test.for(["the callback's query", "the ledger's"])(
      "when the connection is lost under %s",
      async (whose, t) => {
        const { rig, proxy } = await behindProxy(t, stack);
        async function finish(tx) {
          proxy.cut();
          if (whose !== "the ledger's") await rig.raw(tx, "select 1");
        }

        await expectUnavailable(rig, { finish });
        expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #2", ["tea"]]);
      },
    );
  });
}

test.skipIf(unavailable(PG)).for(['mutex(item: "tea")', 'brief(item: "tea")', "reject"])(
  "when the reply to the COMMIT of %s is lost, no row would stop a retry, so the client is not told to",
  async (field, t) => {
    const { rig, proxy } = await behindProxy(t, PG);
    const server = rig.server({ ledger: withoutSweep(rig.ledger) });
    const resolve = (_args, info) => rig.sell(info, "tea", () => proxy.dropResponseTo(/commit/i));
    const error = await server.error(field, { resolve });

    expect([await rig.sales(), error.extensions.retryable]).toEqual([["tea"], undefined]);
    expect(error.message).toMatch("may or may not have been saved");
    expect(server.events("storeError")).toMatchObject([{ operation: "ledger" }]);
  },
);

test.skipIf(unavailable(PG))("but it is if the connection is lost under that call's callback", async (t) => {
  const { rig, proxy } = await behindProxy(t, PG);
  const finish = (tx) => proxy.cut() ?? rig.raw(tx, "select 1");

  expect(await rig.server({ ledger: withoutSweep(rig.ledger) }).call('mutex(item: "tea")', { finish })).toBe(
    "DEDUPE_UNAVAILABLE",
  );
});

/** Each makes a ledger on a pool of one connection that soon gives up, and a function that closes the pool. */
const IMPATIENT = {
  pg(connectionString: string) {
    const pool = new pg.Pool({ connectionString, max: 1, connectionTimeoutMillis: 2000 });
    return [pgLedger(pool), () => pool.end()];
  },
  Knex(connection: string) {
    const db = knex({ client: "pg", connection, pool: { min: 0, max: 1 }, acquireConnectionTimeout: 2000 });
    return [knexLedger(db), () => db.destroy()];
  },
  Sequelize(url: string) {
    const db = new Sequelize(url, { logging: false, pool: { max: 1, acquire: 2000 } });
    const query = async (transaction, text, bind) => (await db.query(text, { transaction, bind }))[0];
    return [
      sqlLedger({ dialect: "postgres", transaction: (body) => db.transaction(body), query }),
      () => db.close(),
    ];
  },
  mysql2(uri: string) {
    const client = createPool({ uri, connectionLimit: 1, waitForConnections: false });
    return [mysqlLedger(drizzle({ client })), () => client.end()];
  },
};

describe.concurrent("a full pool tells the client to retry", () => {
  for (const [name, stack] of Object.entries({
    pg: PG,
    Knex: PG,
    Sequelize: PG,
    mysql2: DRIZZLE_MYSQL,
    "Prisma on PostgreSQL": PRISMA_POSTGRES,
    "Prisma on MySQL": PRISMA_MYSQL,
  })) {
    test.skipIf(unavailable(stack))(`on ${name}`, async (t) => {
      const rig = await ownRig(t, stack, { connections: 1 });
      const [ledger, close] = IMPATIENT[name]?.(rig.url) ?? [rig.ledger];
      t.onTestFinished(() => close?.());
      const held = await rig.pause((wait) =>
        rig
          .server({ ledger, mode: "off" })
          .call('replay(item: "jam")', { resolve: (_args, info) => ledger.once(info, wait) }),
      );

      await expectUnavailable(rig, { resolve: (_args, info) => ledger.once(info, () => "sold") }, ledger);
      await held.end();
    });
  }
});
