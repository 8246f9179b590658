import type { Turn, TurnDone } from "./processes/loop.js";
import type { Plan } from "./rounds.js";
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
): Promise<Worker<Question, Answer>> {
  const start = (env = {}): Promise<Worker<Question, Answer>> => startWorker(file, [contender, ...args], env);
  return isOurs(contender) ? plan.profiler.launch(start) : start();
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
