import { keepCalling, type Work } from "../rounds.js";
import { answer } from "./answer.js";

export interface Turn {
  readonly callers: number;
  readonly forMs: number;
}

export interface TurnDone extends Work {
  /** The most that the process has taken so far. */
  readonly peakMegabytes: number;
}

/** No two calls of a process get the same `n`. */
export type Call = (n: number) => Promise<unknown>;

/** Makes the call in a loop whenever the benchmark gives this process a turn. */
export function takeTurns(call: Call): void {
  let calls = 0;
  answer(
    async ({ callers, forMs }: Turn): Promise<TurnDone> => ({
      ...(await keepCalling(callers, forMs, () => call(calls++))),
      peakMegabytes: Math.round((process.resourceUsage().maxRSS * 1024) / 1e6),
    }),
  );
}
