// The same work on a database of the usual size and on one ten times as large.
import { strictEqual } from "node:assert";
import Sqlite from "better-sqlite3";
import { query } from "../test/support/postgres.js";
import type { RedisServer } from "../test/support/redis.js";
import { ITEMS_PER_ORDER, placeOrders } from "./load.js";
import { interleave, keepCalling, median, type Plan, pairedRatios, rateOf } from "./rounds.js";
import { assertStored, type Dialect, type Shop, shopsOn } from "./shop.js";

export const SIZES = { usual: 100_000, large: 1_000_000 };
export const NAMES = ["usual", "large"] as const;
const DAY_MS = 86_400_000;

const PAGE = `query ($after: String) {
  orders(first: 50, after: $after) { nodes { id totalCents user { name } items { sku } } }
}`;
/** One script for all keys would outlast the command timeout on a slow machine. */
const KEYS_PER_SCRIPT = 50_000;
const FILL_REDIS = `for n = ARGV[1], ARGV[2] do
  redis.call('SET', 'dedupe:v1:' .. redis.sha1hex(n), string.rep('k', 170), 'PX', ${DAY_MS})
end`;

export async function fillRedis(redis: RedisServer, size: number): Promise<void> {
  for (let filled = 0; filled < size; filled += KEYS_PER_SCRIPT)
    await redis.call("EVAL", FILL_REDIS, 0, filled + 1, Math.min(filled + KEYS_PER_SCRIPT, size));
}

/** SQL for a digest of the column, in the library's form. */
export const postgresDigest = (column: string): string =>
  `rtrim(translate(encode(sha256(${column}::text::bytea), 'base64'), '+/', '-_'), '=')`;

/** How much of the usual rate is left at the large size. */
export function shareKept({ usual, large }: Record<keyof typeof SIZES, number[]>): string {
  return `${Math.round(100 * median(pairedRatios({ unit: "/s", ours: large, theirs: usual })))}%`;
}

/** Digests are random, so that new claims land all over the index. */
function fillSql(dialect: Dialect, size: number): string {
  const [now, random] =
    dialect === "SQLite" ? [Date.now(), "randomblob(32)"] : ["now()", postgresDigest("id")];
  const digest = dialect === "SQLite" ? `base64url(${random})` : random;
  const expiresAt = Date.now() + DAY_MS;
  return `with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < ${size})
    insert into orders (user_id, item_count, total_cents, note, created_at)
    select 1, ${ITEMS_PER_ORDER}, 1800, 'old order ' || n, ${now} from numbers;
    insert into order_items select id, n, 'sku', 2, 450 from orders, (select 0 as n union select 1) as lines order by id, n;
    insert into dedupe_claims
    select ${digest}, '${"f".repeat(43)}', '${"r".repeat(130)}', ${expiresAt} + id, ${expiresAt} + id from orders`;
}

async function fill({ databaseUrl, redis }: Shop, dialect: Dialect, size: number): Promise<void> {
  if (dialect === "SQLite") {
    new Sqlite(databaseUrl)
      .function("base64url", (bytes) => (bytes as Buffer).toString("base64url"))
      .exec(`${fillSql(dialect, size)}; pragma wal_checkpoint(truncate)`)
      .close();
  } else {
    for (const sql of [fillSql(dialect, size), "vacuum analyze", "checkpoint"]) await query(databaseUrl, sql);
  }
  await fillRedis(redis, size);
}

/** The mean time of a page from nine tenths of the way through the table. */
async function pageMs({ server }: Shop, size: number): Promise<number> {
  const after = Buffer.from(`orders:${size * 0.9}`).toString("base64url");
  const { done, elapsedMs } = await keepCalling(1, 500, async () => {
    const { data } = await server.graphql<{ orders: { nodes: object[] } }>(PAGE, { after });
    strictEqual(data?.orders.nodes.length, 50);
  });
  return elapsedMs / done;
}

export async function growth(plan: Plan, dialect: Dialect): Promise<void> {
  const newShop = await shopsOn(dialect);
  const shops = { usual: await newShop(), large: await newShop(plan.profiler) };
  const stored = { ...SIZES };
  for (const name of NAMES) await fill(shops[name], dialect, SIZES[name]);

  const pages = await interleave(plan, NAMES, (name) => pageMs(shops[name], SIZES[name]));
  const rates = await interleave(plan, NAMES, async (name) => {
    const work = await placeOrders(shops[name].server.port, plan.roundMs);
    stored[name] += work.done;
    return rateOf(work);
  });
  for (const name of NAMES) {
    await assertStored(shops[name], stored[name]);
    console.log(
      `${dialect} from ${SIZES[name]} orders: createOrder ${Math.round(median(rates[name]))}/s, a page ${median(pages[name]).toFixed(1)} ms`,
    );
  }
  console.log(`${dialect} keeps ${shareKept(rates)} of its rate`);
}
