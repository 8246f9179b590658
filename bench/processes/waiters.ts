// Many callers of one contender want one key at once. Arguments: the contender, and the Redis URL.
import { setTimeout as sleep } from "node:timers/promises";
import { redisStore } from "graphql-dedupe/redis";
import { Redis } from "ioredis";
import { Mutex } from "redis-semaphore";
import Redlock from "redlock";
import { answer } from "./answer.js";
import { dedupeWith, guarded } from "./guarded.js";

export type Contender = keyof typeof CONTENDERS;

/** In milliseconds of a clock that all processes share. */
export type Span = [from: number, to: number];

export interface Drained {
  readonly whole: Span;
  /** When each caller that got the key did its work. */
  readonly turns: Span[];
}

const [contender, url] = process.argv.slice(2) as [Contender, string];
const client = new Redis(url);
const now = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;

async function work(): Promise<Span> {
  const from = now();
  await sleep(1);
  return [from, now()];
}

const CONTENDERS = {
  dedupe(): () => Promise<unknown> {
    const sdl = "type Mutation { write: Any @dedupe(keys: [], ttlMs: 0, waitMs: 10000) }";
    const write = guarded(sdl, dedupeWith({ store: redisStore(client) }), work);
    return () => write({});
  },
  redlock(): () => Promise<unknown> {
    const redlock = new Redlock([client]);
    return async () => {
      const lock = await redlock.acquire(["key"], 5000);
      return work().finally(() => lock.release());
    };
  },
  "redis-semaphore": () => async (): Promise<unknown> => {
    const mutex = new Mutex(client, "key");
    await mutex.acquire();
    return work().finally(() => mutex.release());
  },
};

const call = CONTENDERS[contender]();
answer(async ({ callers }: { callers: number }): Promise<Drained> => {
  const from = now();
  const outcomes = await Promise.allSettled(Array.from({ length: callers }, call));
  const turns = outcomes.flatMap((outcome) =>
    outcome.status === "fulfilled" ? [outcome.value as Span] : [],
  );
  return { whole: [from, now()], turns };
});
