// Five minutes of full load. Ledger rows expire after 30 s, and are due for the sweep two minutes later.
import { setTimeout as sleep } from "node:timers/promises";
import { placeOrders } from "./load.js";
import { type Plan, rateOf } from "./rounds.js";
import { assertStored, shopsOn } from "./shop.js";

const SAMPLES = 10;
const SAMPLE_MS = 30_000;

export async function soak({ profiler }: Plan): Promise<void> {
  const shop = await (await shopsOn("SQLite"))(profiler);
  const load = placeOrders(shop.server.port, SAMPLES * SAMPLE_MS);
  const startedAt = performance.now();
  for (let sample = 1; sample <= SAMPLES; sample++) {
    await sleep(startedAt + sample * SAMPLE_MS - performance.now());
    const megabytes = Math.round((await shop.metric("process_resident_memory_bytes")) / 1e6);
    const due = await shop.count(`dedupe_claims where sweep_at < ${Date.now()}`);
    const rows = await shop.count("dedupe_claims");
    console.log(`${(sample * SAMPLE_MS) / 1000} s: ${megabytes} MB, ${rows} ledger rows, ${due} of them due`);
  }
  const work = await load;
  await assertStored(shop, work.done);
  console.log(`${work.done} orders, ${Math.round(rateOf(work))}/s`);
}
