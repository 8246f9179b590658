// Random choices that a seed repeats.
import { createHash } from "node:crypto";

export interface Random {
  /** A whole number from 0 up to, but without, `limit`. */
  below(limit: number): number;
  pick<T>(items: readonly T[]): T;
  shuffled<T>(items: readonly T[]): T[];
}

/** Each `stream` of a seed is independent, so the timing of one cannot change the choices of another. */
export function seeded(seed: number, stream: string): Random {
  let draws = 0;
  const below = (limit: number): number =>
    createHash("sha256").update(`${seed} ${stream} ${draws++}`).digest().readUInt32BE() % limit;
  return {
    below,
    pick: <T>(items: readonly T[]) => items[below(items.length)] as T,
    shuffled<T>(items: readonly T[]) {
      const left = [...items];
      return items.flatMap(() => left.splice(below(left.length), 1));
    },
  };
}
