// The library against its peers, with no HTTP and no database.
import { strictEqual } from "node:assert";
import { startRedis } from "../test/support/redis.js";
import { forEachName, isOurs, SIDES, startContender, withBaseline } from "./contenders.js";
import type { Contender } from "./processes/calls.js";
import { countChanges } from "./redis-stats.js";
import { type Comparison, interleave, type Plan, rateOf } from "./rounds.js";

/** One of our contenders against the same at another commit, each on a Redis of its own. */
async function againstBaseline(
  plan: Plan,
  work: string,
  name: Contender,
  callers: number,
): Promise<Comparison[]> {
  const megabytes = { ours: 0, theirs: 0 };
  const sides = await forEachName(SIDES, async (side) => {
    const redis = await startRedis();
    return {
      redis,
      caller: await startContender(
        plan,
        "calls",
        name,
        [redis.url],
        side === "theirs" ? plan.baseline : undefined,
      ),
    };
  });
  const rates = await interleave(plan, SIDES, async (side) => {
    const { redis, caller } = sides[side];
    const turn = await caller.ask({ callers, forMs: plan.roundMs });
    megabytes[side] = turn.peakMegabytes;
    if (name === "dedupe") {
      strictEqual(await redis.call("DBSIZE"), 2 * turn.done, `${side}: records`);
      await redis.flush();
    }
    return rateOf(turn);
  });
  return [withBaseline(plan, { work, peer: "", unit: "/s", ...rates, megabytes })];
}

export async function freshKeys(
  plan: Plan,
  callers: number,
  { nodeRedis = false } = {},
): Promise<Comparison[]> {
  const work = `Two fresh keys, ${callers} ${callers === 1 ? "caller" : "callers"}`;
  if (plan.baseline) return againstBaseline(plan, work, "dedupe", callers);
  const redis = await startRedis();
  const peers = ["redlock", "redis-semaphore"] as const;
  const names: Contender[] = ["dedupe", ...peers, ...(nodeRedis ? (["dedupe on node-redis"] as const) : [])];
  const workers = await forEachName(names, (name) => startContender(plan, "calls", name, [redis.url]));
  const rates = await interleave(plan, names, async (name) => {
    const before = await countChanges(redis);
    const work = await workers[name].ask({ callers, forMs: plan.roundMs });
    // We write each key twice, as a lease and as a kept record. The peers write it once and delete it.
    strictEqual((await countChanges(redis)) - before, 4 * work.done, `${name}'s writes`);
    strictEqual(await redis.call("DBSIZE"), isOurs(name) ? 2 * work.done : 0, `${name}'s records`);
    await redis.flush();
    return rateOf(work);
  });
  const rows = peers.map(
    (peer): Comparison => ({ work, peer, unit: "/s", ours: rates.dedupe, theirs: rates[peer] }),
  );
  return nodeRedis ? [...rows, onNodeRedis(rows[0] as Comparison, rates["dedupe on node-redis"])] : rows;
}

export async function replay(plan: Plan): Promise<Comparison[]> {
  const work = "A replay, 64 callers";
  if (plan.baseline) return againstBaseline(plan, work, "dedupe replay", 64);
  const redis = await startRedis();
  const names = ["dedupe replay", "dedupe replay on node-redis", "@node-idempotency/core"] as const;
  const [ours, oursOnNodeRedis, peer] = names;
  const workers = await forEachName(names, (name) => startContender(plan, "calls", name, [redis.url]));
  const rates = await interleave(plan, names, async (name) =>
    rateOf(await workers[name].ask({ callers: 64, forMs: plan.roundMs })),
  );
  const row: Comparison = {
    work,
    peer,
    unit: "/s",
    ours: rates[ours],
    theirs: rates[peer],
  };
  return [row, onNodeRedis(row, rates[oursOnNodeRedis])];
}

function onNodeRedis(onIoredis: Comparison, ours: number[]): Comparison {
  return { ...onIoredis, work: `${onIoredis.work}, on node-redis`, ours };
}
