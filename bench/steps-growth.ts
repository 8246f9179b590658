// Steps and `unfinished`, after the usual number of finished attempts and after ten times as many.
import { query, startPostgres } from "../test/support/postgres.js";
import { startRedis } from "../test/support/redis.js";
import { type Caller, forEachName, startContender } from "./contenders.js";
import { fillRedis, NAMES, postgresDigest, SIZES, shareKept } from "./growth.js";
import { assertRows, CHARGE_ROWS, createTables } from "./payments-database.js";
import { interleave, median, type Plan, rateOf } from "./rounds.js";
import { markdownTable } from "./table.js";

type Size = (typeof NAMES)[number];

/** Copies the rows of the one attempt that the library has finished, under new digests, until there are `size`. */
function fillSql(size: number): string {
  return `insert into dedupe_claims
    select ${postgresDigest("n")} || substr(digest, 44), fingerprint, result, expires_at + n, sweep_at + n
    from generate_series(2, ${size}) as n, dedupe_claims order by n;
    insert into payments (key, cents, charge)
    select 'old ' || n, cents, charge from generate_series(2, ${size}) as n, payments`;
}

export async function stepsGrowth(plan: Plan): Promise<void> {
  const postgres = await startPostgres();
  const sides = await forEachName(NAMES, async (name) => {
    const [redis, url] = [await startRedis(), await createTables(await postgres.createDatabase())];
    const start = (contender: string): Promise<Caller> =>
      startContender(plan, "ledger", contender, [redis.url, url]);
    const payer = await start("dedupe charge");
    for (const sql of [fillSql(SIZES[name]), "vacuum analyze", "checkpoint"]) await query(url, sql);
    await fillRedis(redis, SIZES[name]);
    return { url, start, payer, paid: SIZES[name], megabytes: 0 };
  });

  const steps = await interleave(plan, NAMES, async (name) => {
    const side = sides[name];
    const turn = await side.payer.ask({ callers: 64, forMs: plan.roundMs });
    side.paid += turn.done;
    side.megabytes = turn.peakMegabytes;
    return rateOf(turn);
  });
  for (const name of NAMES) await assertRows(sides[name].url, CHARGE_ROWS, sides[name].paid);

  const listers = await forEachName(NAMES, (name) => sides[name].start("dedupe unfinished"));
  const lists = await interleave(plan, NAMES, async (name) => {
    const turn = await listers[name].ask({ callers: 1, forMs: plan.roundMs / 3 });
    sides[name].megabytes = Math.max(sides[name].megabytes, turn.peakMegabytes);
    return rateOf(turn);
  });

  const whole = (value: number): string => Math.round(value).toLocaleString("en");
  const line = (label: string, rates: Record<Size, number[]>): string[] => [
    label,
    ...NAMES.map((name) => `${whole(median(rates[name]))}/s`),
    shareKept(rates),
  ];
  console.log(
    markdownTable(["", ...NAMES.map((name) => `${whole(SIZES[name])} attempts`), "Paired ratio"], 1, [
      line("A charge step, then a write", steps),
      line("`unfinished`, listing 100", lists),
      ["Peak memory of a process", ...NAMES.map((name) => `${sides[name].megabytes} MB`), ""],
    ]),
  );
}
