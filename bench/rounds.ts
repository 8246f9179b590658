// Contenders take turns, so that a slow stretch of the machine falls on all of them.
import type { Baseline } from "./baseline.js";
import type { Profiler } from "./profile.js";

export interface Plan {
  readonly rounds: number;
  readonly roundMs: number;
  /** Each side's time to warm up through an ORM, in which V8 optimises its code. */
  readonly warmUpMs: number;
  /** How many times a row through an ORM starts its processes anew. One process can be a tenth slower than the next. */
  readonly starts: number;
  readonly profiler: Profiler;
  /** Takes the place of the peers. */
  readonly baseline: Baseline | undefined;
}

/** A value for each round, by contender. */
export type Samples<Name extends string> = Record<Name, number[]>;

/** One line of the table, and one bar of the chart. */
export interface Comparison {
  readonly work: string;
  readonly peer: string;
  readonly unit: "/s" | " ms";
  readonly ours: readonly number[];
  readonly theirs: readonly number[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

/** For each round, how many times as fast we were. */
export function pairedRatios({ unit, ours, theirs }: Omit<Comparison, "work" | "peer">): number[] {
  return ours.map((value, round) => (value / (theirs[round] as number)) ** (unit === "/s" ? 1 : -1));
}

/** Each round starts with another contender. A first round warms them up, and is dropped. */
export async function interleave<Name extends string>(
  { rounds }: Plan,
  names: readonly Name[],
  measure: (name: Name) => Promise<number>,
): Promise<Samples<Name>> {
  const samples = Object.fromEntries(names.map((name) => [name, [] as number[]])) as Samples<Name>;
  for (let round = 0; round <= rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const value = await measure(name);
      if (round > 0) samples[name].push(value);
    }
  }
  return samples;
}

export interface Work {
  readonly done: number;
  readonly elapsedMs: number;
}

export const rateOf = ({ done, elapsedMs }: Work): number => (done / elapsedMs) * 1000;

/** Each caller starts its next call when its last has ended. */
export async function keepCalling(
  callers: number,
  forMs: number,
  call: (caller: number) => Promise<unknown>,
): Promise<Work> {
  const startedAt = performance.now();
  let done = 0;
  const loop = async (_: unknown, caller: number): Promise<void> => {
    for (; performance.now() - startedAt < forMs; done++) await call(caller);
  };
  await Promise.all(Array.from({ length: callers }, loop));
  return { done, elapsedMs: performance.now() - startedAt };
}
