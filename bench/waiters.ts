// How soon a crowd on one key is served, and what that costs Redis.
import { ok, strictEqual } from "node:assert";
import { startRedis } from "../test/support/redis.js";
import { startContender } from "./contenders.js";
import type { Contender, Drained, Span } from "./processes/waiters.js";
import { countCommands } from "./redis-stats.js";
import { type Comparison, interleave, median, type Plan } from "./rounds.js";
import type { Worker } from "./workers.js";

const PROCESSES = 4;
const WAITERS = 200;
const PEERS = ["redis-semaphore", "redlock"] as const;
const NAMES = ["dedupe", ...PEERS] as const;

interface Crowd {
  readonly workers: Worker<{ callers: number }, Drained>[];
  readonly rounds: Record<"served" | "commands" | "overWork", number>[];
}

const sum = (values: Iterable<number>): number => [...values].reduce((total, value) => total + value, 0);

function assertExclusive(name: Contender, turns: Span[]): void {
  const sorted = turns.toSorted(([a], [b]) => a - b);
  const apart = sorted.every(([from], index) => from >= (sorted[index - 1]?.[1] ?? 0));
  ok(apart, `Two callers of ${name} held the key at once.`);
}

export async function waiters(plan: Plan): Promise<Comparison[]> {
  const redis = await startRedis();
  const crowds = {} as Record<Contender, Crowd>;
  for (const name of NAMES) {
    crowds[name] = { workers: [], rounds: [] };
    while (crowds[name].workers.length < PROCESSES)
      crowds[name].workers.push(await startContender(plan, "waiters", name, [redis.url]));
  }

  const times = await interleave(plan, NAMES, async (name) => {
    const { workers, rounds } = crowds[name];
    await countCommands(redis);
    const answers = await Promise.all(workers.map((worker) => worker.ask({ callers: WAITERS / PROCESSES })));
    const turns = answers.flatMap((answer) => answer.turns);
    assertExclusive(name, turns);
    if (name === "dedupe") strictEqual(turns.length, WAITERS);
    const moments = answers.flatMap(({ whole }) => whole);
    const tookMs = Math.max(...moments) - Math.min(...moments);
    rounds.push({
      served: turns.length,
      commands: sum((await countCommands(redis)).values()) / WAITERS,
      overWork: tookMs / sum(turns.map(([from, to]) => to - from)),
    });
    return tookMs;
  });

  for (const name of NAMES) {
    const usual = (what: keyof Crowd["rounds"][number]): number =>
      median(crowds[name].rounds.slice(1).map((round) => round[what]));
    console.log(
      `${name}: ${usual("served")} of ${WAITERS} served in ${usual("overWork").toFixed(2)} times their work, with ${usual("commands").toFixed(1)} Redis commands a caller`,
    );
  }
  const work = `${WAITERS} waiters on one key`;
  return PEERS.map((peer) => ({ work, peer, unit: " ms", ours: times.dedupe, theirs: times[peer] }));
}
