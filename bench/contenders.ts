import type { Baseline } from "./baseline.js";
import type { Turn, TurnDone } from "./processes/loop.js";
import type { Comparison, Plan } from "./rounds.js";
import { startWorker, type Worker } from "./workers.js";

/** A process that makes one contender's call in a loop. */
export type Caller = Worker<Turn, TurnDone>;

/** The names of our own contenders start with "dedupe". */
export const isOurs = (contender: string): boolean => contender.startsWith("dedupe");

export function startContender<Question extends object = Turn, Answer = TurnDone>(
  plan: Plan,
  file: string,
  contender: string,
  args: string[],
  baseline?: Baseline,
): Promise<Worker<Question, Answer>> {
  const start = (env = {}): Promise<Worker<Question, Answer>> =>
    startWorker(file, [contender, ...args], env, baseline);
  return isOurs(contender) && !baseline ? plan.profiler.launch(start) : start();
}

/** Makes something for each name, one after another. */
export async function forEachName<Name extends string, T>(
  names: readonly Name[],
  make: (name: Name) => Promise<T>,
): Promise<Record<Name, T>> {
  const made = {} as Record<Name, T>;
  for (const name of names) made[name] = await make(name);
  return made;
}

export const SIDES = ["ours", "theirs"] as const;

export type Side = (typeof SIDES)[number];

/** Under --against, names the commit as the peer, and prints both processes' memory. */
export function withBaseline(
  { baseline }: Plan,
  { megabytes, ...comparison }: Comparison & { megabytes: Record<Side, number> },
): Comparison {
  if (!baseline) return comparison;
  console.log(`Memory: ${megabytes.ours} MB, and ${megabytes.theirs} MB at ${baseline.commit}`);
  return { ...comparison, peer: baseline.commit };
}
