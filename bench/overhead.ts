// What the directive adds to one mutation, for one caller.
import { strictEqual } from "node:assert";
import { startPostgres } from "../test/support/postgres.js";
import { startRedis } from "../test/support/redis.js";
import { forEachName, startContender } from "./contenders.js";
import { startNetwork, type Trips } from "./network.js";
import { assertRows, createTables, type RowsPerPayment, WRITE_ROWS } from "./payments-database.js";
import type { Contender } from "./processes/mutations.js";
import { interleave, median, type Plan } from "./rounds.js";
import { markdownTable } from "./table.js";

/** What a call leaves behind: records in Redis, and rows. */
const TRACES: Record<Contender, [records: number, rows: RowsPerPayment]> = {
  "dedupe on Redis, with the ledger": [1, WRITE_ROWS],
  "dedupe in memory, with the ledger": [0, WRITE_ROWS],
  "one insert": [0, { payments: 1 }],
  "dedupe on Redis": [1, {}],
  "dedupe in memory": [0, {}],
  "no work": [0, {}],
};
const NAMES = Object.keys(TRACES) as Contender[];

const LINES: [label: string, guarded: Contender, unguarded: Contender][] = [
  ["Memory store", "dedupe in memory", "no work"],
  ["Redis", "dedupe on Redis", "no work"],
  ["Memory store and `pgLedger`, around one INSERT", "dedupe in memory, with the ledger", "one insert"],
  ["Redis and `pgLedger`, around one INSERT", "dedupe on Redis, with the ledger", "one insert"],
];

export async function overhead(plan: Plan): Promise<void> {
  const [redis, postgres, network] = [await startRedis(), await startPostgres(), await startNetwork()];
  // Short turns, since there are six contenders.
  const turn = { callers: 1, forMs: plan.roundMs / 3 };
  const contenders = await forEachName(NAMES, async (name) => {
    const url = await createTables(await postgres.createDatabase());
    return { url, done: 0, caller: await startContender(plan, "mutations", name, [redis.url, url]) };
  });
  const micros = await interleave(plan, NAMES, async (name) => {
    await redis.flush();
    const { done, elapsedMs } = await contenders[name].caller.ask(turn);
    contenders[name].done += done;
    strictEqual(await redis.call("DBSIZE"), TRACES[name][0] * done, `records of ${name}`);
    return (1000 * elapsedMs) / done;
  });
  for (const name of NAMES) await assertRows(contenders[name].url, TRACES[name][1], contenders[name].done);

  // Round trips are counted apart from the timing, which the proxy would slow.
  const trips = await forEachName(NAMES, async (name): Promise<Trips> => {
    const urls = [await network.reroute(redis.url), await network.reroute(contenders[name].url)];
    const caller = await startContender(plan, "mutations", name, urls);
    await caller.ask({ callers: 1, forMs: 100 });
    const counted = await network.tripsDuring(() => caller.ask(turn));
    await caller.child.end("SIGKILL");
    return counted;
  });

  const shown = (values: number[]): string => `${Math.round(median(values)).toLocaleString("en")} µs`;
  const lines = LINES.map(([label, guarded, unguarded]) => [
    label,
    shown(micros[unguarded]),
    shown(micros[guarded].map((value, round) => value - (micros[unguarded][round] as number))),
    ...(["redis", "postgres"] as const).map((to) => (trips[guarded][to] - trips[unguarded][to]).toFixed(1)),
  ]);
  const head = ["Guard", "Unguarded", "Added", "Added round trips to Redis", "To PostgreSQL"];
  console.log(markdownTable(head, 1, lines));
}
