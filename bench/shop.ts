// Our built server, on a Redis and a database of its own, with one user to place the orders.
import { strictEqual } from "node:assert";
import { newSqlitePath } from "../test/support/database.js";
import { type Postgres, startPostgres } from "../test/support/postgres.js";
import { type RedisServer, startRedis } from "../test/support/redis.js";
import { type Server, startServer } from "../test/support/server.js";
import { newCustomer } from "../test/support/shop.js";
import type { Baseline } from "./baseline.js";
import { countRows } from "./count-rows.js";
import { ITEMS_PER_ORDER } from "./load.js";
import { Profiler } from "./profile.js";

export type Dialect = "SQLite" | "PostgreSQL";

/** Gives the URL under which a server is to reach its Redis or its database. */
export type Route = (url: string) => Promise<string>;

export interface Shop {
  readonly server: Server;
  readonly redis: RedisServer;
  readonly databaseUrl: string;
  /** Where the server reaches the two. */
  readonly serverUrls: readonly [redis: string, database: string];
  /** The number of rows in a table, which may be followed by a `where`. */
  count(rows: string): Promise<number>;
  /** The sum of a metric's series. */
  metric(name: string): Promise<number>;
}

/** Starts a database server if the dialect needs one, and returns a maker of shops on it. */
export async function shopsOn(
  dialect: Dialect,
  route: Route = async (url) => url,
): Promise<(profiler?: Profiler, baseline?: Baseline, settings?: Record<string, string>) => Promise<Shop>> {
  const postgres: Postgres | undefined = dialect === "PostgreSQL" ? await startPostgres() : undefined;
  return async (profiler = new Profiler(undefined), baseline = undefined, more = {}) => {
    const redis = await startRedis();
    const databaseUrl = (await postgres?.createDatabase()) ?? newSqlitePath();
    const serverUrls = [await route(redis.url), await route(databaseUrl)] as const;
    const settings = { REDIS_URL: serverUrls[0], DATABASE_URL: serverUrls[1], NODE_ENV: "production" };
    const server = await profiler.launch((env) =>
      startServer({ ...settings, ...more, ...env }, undefined, baseline?.root),
    );
    await newCustomer(server.url);
    return {
      server,
      redis,
      databaseUrl,
      serverUrls,
      count: (rows) => countRows(databaseUrl, rows),
      async metric(name) {
        const text = await (await fetch(`${server.origin}/metrics`)).text();
        const series = [...text.matchAll(new RegExp(`^${name}(?:{.*})? (.+)`, "gm"))];
        return series.reduce((total, [, value]) => total + Number(value), 0);
      },
    };
  };
}

export async function assertStored(shop: Shop, orders: number): Promise<void> {
  strictEqual(await shop.count("orders"), orders, "orders in the database");
  strictEqual(await shop.count("order_items"), orders * ITEMS_PER_ORDER, "items in the database");
  if (shop.server.child().running())
    strictEqual(await shop.metric("dedupe_proceeded_total"), 0, "calls that ran without Redis");
}
