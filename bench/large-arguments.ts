// What large arguments cost their own call, and the calls beside it.
import { memoryStore } from "graphql-dedupe";
import { itemsOf, placeOrders } from "./load.js";
import { dedupeWith, guarded } from "./processes/guarded.js";
import { interleave, keepCalling, median, type Plan } from "./rounds.js";
import { shopsOn } from "./shop.js";

const LENGTHS = ["100", "1000", "10000"] as const;

export async function largeArguments(plan: Plan): Promise<void> {
  const write = guarded(
    "type Mutation { write(items: Any): Any @dedupe(ttlMs: 0) }",
    dedupeWith({ store: memoryStore() }),
    () => true,
  );
  const times = await interleave(plan, LENGTHS, async (length) => {
    const items = itemsOf(Number(length));
    const { done, elapsedMs } = await keepCalling(1, 200, () => write({ items }));
    return elapsedMs / done;
  });
  for (const length of LENGTHS)
    console.log(`A call with ${length} items: ${median(times[length]).toFixed(2)} ms`);

  const shop = await (await shopsOn("SQLite"))(plan.profiler);
  const forMs = plan.rounds * plan.roundMs;
  const [small, large] = await Promise.all([
    placeOrders(shop.server.port, forMs),
    placeOrders(shop.server.port, forMs, { connections: 4, items: itemsOf(1000) }),
  ]);
  const lagMs = Math.round((await shop.metric("nodejs_eventloop_lag_max_seconds")) * 1000);
  const lost = await shop.metric("dedupe_leases_lost_total");
  console.log(
    `${large.done} orders of 1000 items among ${small.done} small ones: ${lost} leases lost, event loop held for ${lagMs} ms at most`,
  );
}
