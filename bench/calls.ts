// The library against its peers, with no HTTP and no database.
import { strictEqual } from "node:assert";
import { startRedis } from "../test/support/redis.js";
import type { Contender, Question } from "./processes/calls.js";
import { countCommands } from "./redis-stats.js";
import { type Comparison, interleave, type Plan, rateOf, type Work } from "./rounds.js";
import { startWorker, type Worker } from "./workers.js";

type Caller = Worker<Question, Work>;

async function startAll<Name extends Contender>(
  names: readonly Name[],
  url: string,
): Promise<Record<Name, Caller>> {
  const workers = {} as Record<Name, Caller>;
  for (const name of names) workers[name] = await startWorker("calls", [name, url]);
  return workers;
}

export async function locks(plan: Plan): Promise<Comparison[]> {
  const redis = await startRedis();
  const peers = ["redlock", "redis-semaphore"] as const;
  const names = ["dedupe", ...peers] as const;
  const workers = await startAll(names, redis.url);
  const comparisons: Comparison[] = [];
  for (const callers of [1, 64, 256]) {
    const rates = await interleave(plan, names, async (name) => {
      const work = await workers[name].ask({ callers, forMs: plan.roundMs });
      // We write each key twice, as a lease and as a kept record. The peers write it once and delete it.
      const [writes, left] = name === "dedupe" ? [4, 2] : [2, 0];
      strictEqual((await countCommands(redis)).get("set"), writes * work.done, `${name}'s writes`);
      strictEqual(await redis.call("DBSIZE"), left * work.done, `${name}'s records`);
      await redis.flush();
      return rateOf(work);
    });
    const work = `Two fresh keys, ${callers} ${callers === 1 ? "caller" : "callers"}`;
    for (const peer of peers)
      comparisons.push({ work, peer, unit: "/s", ours: rates.dedupe, theirs: rates[peer] });
  }
  return comparisons;
}

export async function replay(plan: Plan): Promise<Comparison[]> {
  const redis = await startRedis();
  const [ours, peer] = ["dedupe replay", "@node-idempotency/core"] as const;
  const workers = await startAll([ours, peer], redis.url);
  const rates = await interleave(plan, [ours, peer], async (name) =>
    rateOf(await workers[name].ask({ callers: 64, forMs: plan.roundMs })),
  );
  return [{ work: "A replay, 64 callers", peer, unit: "/s", ours: rates[ours], theirs: rates[peer] }];
}
