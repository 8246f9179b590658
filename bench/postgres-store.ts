// The PostgreSQL store: beside the Redis store, at ten times the rows, and over a long run.
import { strictEqual } from "node:assert";
import { postgresStoreSql } from "graphql-dedupe/sql";
import { type Postgres, query, startPostgres } from "../test/support/postgres.js";
import { startRedis } from "../test/support/redis.js";
import { type Caller, forEachName, SIDES, startContender } from "./contenders.js";
import { countRows } from "./count-rows.js";
import { NAMES, postgresDigest, SIZES, shareKept } from "./growth.js";
import { assertRows, createTables, type RowsPerPayment } from "./payments-database.js";
import type { StoreName, WorkName } from "./processes/stores.js";
import { type Comparison, interleave, median, type Plan, rateOf } from "./rounds.js";

const CALLERS = 64;
const OURS: StoreName = "dedupe on PostgreSQL";
const TABLE = "dedupe.dedupe_store";
const KEPT = `${TABLE} where state = 'kept'`;
const SOAK_SAMPLES = 10;

const COMPARED = {
  insert: ["An INSERT on postgresStore", { payments: 1 }],
  ledger: ["The ledger on postgresStore", { payments: 1, dedupe_claims: 1 }],
  "store only": ["No work on postgresStore", {}],
} satisfies Partial<Record<WorkName, [string, RowsPerPayment]>>;

interface Side {
  readonly url: string;
  readonly caller: Caller;
  /** Each contender makes one call as it starts. */
  calls: number;
}

async function startSide(
  plan: Plan,
  postgres: Postgres,
  name: StoreName,
  work: WorkName,
  redisUrl = "",
): Promise<Side> {
  const url = await createTables(await postgres.createDatabase());
  await query(url, postgresStoreSql().join(";"));
  return { url, caller: await startContender(plan, "stores", name, [work, redisUrl, url]), calls: 1 };
}

async function turn(side: Side, forMs: number): Promise<number> {
  const work = await side.caller.ask({ callers: CALLERS, forMs });
  side.calls += work.done;
  return rateOf(work);
}

export async function besideRedis(plan: Plan, work: keyof typeof COMPARED): Promise<Comparison[]> {
  const [redis, postgres] = [await startRedis(), await startPostgres()];
  const [label, rows] = COMPARED[work];
  const sides = await forEachName(SIDES, (side) =>
    startSide(plan, postgres, side === "ours" ? OURS : "Redis store", work, redis.url),
  );
  const rates = await interleave(plan, SIDES, (side) => turn(sides[side], plan.roundMs));
  await assertRows(sides.ours.url, { ...rows, [KEPT]: 1 }, sides.ours.calls);
  await assertRows(sides.theirs.url, rows, sides.theirs.calls);
  strictEqual(await redis.call("DBSIZE"), sides.theirs.calls, "records in Redis");
  return [{ work: `${label}, ${CALLERS} callers`, peer: "The Redis store", unit: "/s", ...rates }];
}

export async function storeGrowth(plan: Plan): Promise<void> {
  const postgres = await startPostgres();
  const sides = await forEachName(NAMES, async (name) => {
    const side = await startSide(plan, postgres, OURS, "insert");
    const fill = `insert into ${TABLE}
      select ${postgresDigest("n")}, 'kept', 'owner ' || n, repeat('f', 43), repeat('r', 130)::bytea, false,
             now() + interval '1 hour' + n * interval '1 millisecond'
      from generate_series(1, ${SIZES[name]}) as n`;
    for (const sql of [fill, "vacuum analyze", "checkpoint"]) await query(side.url, sql);
    return side;
  });
  const rates = await interleave(plan, NAMES, (name) => turn(sides[name], plan.roundMs));
  for (const name of NAMES) {
    strictEqual(await countRows(sides[name].url, KEPT), SIZES[name] + sides[name].calls);
    console.log(`From ${SIZES[name]} keys: ${Math.round(median(rates[name]))}/s`);
  }
  console.log(`The PostgreSQL store keeps ${shareKept(rates)} of its rate`);
}

/** Keys last 5 s, on a server with the default autovacuum, which comes once a minute. */
export async function storeSoak(plan: Plan, soakMs: number): Promise<void> {
  const side = await startSide(plan, await startPostgres(), OURS, "soak");
  const sampleMs = soakMs / SOAK_SAMPLES;
  for (let sample = 1; sample <= SOAK_SAMPLES; sample++) {
    const rate = Math.round(await turn(side, sampleMs));
    const [table] = await query<Record<"rows" | "due" | "size", string>>(
      side.url,
      `select count(*) as rows, count(*) filter (where expires_at < now()) as due,
              pg_size_pretty(pg_total_relation_size('${TABLE}')) as size
       from ${TABLE}`,
    );
    console.log(
      `${(sample * sampleMs) / 1000} s: ${rate}/s, ${table?.rows} rows, ${table?.due} of them expired, ${table?.size} with indexes`,
    );
  }
  console.log(`${side.calls} calls`);
}
