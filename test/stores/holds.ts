// The values that the guard hands to a store, and stores that end with their test.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster, Redis } from "ioredis";
import { onTestFinished } from "vitest";
import type { Warn } from "../../src/dedupe/events.js";
import type { RedisClient } from "../../src/dedupe/stores/redis/client.js";
import { type RedisStoreOptions, redisStore } from "../../src/dedupe/stores/redis/redis-store.js";
import { freeing, type Hold, type KeySet, type Store } from "../../src/dedupe/stores/store.js";
import type { RedisServer } from "../support/redis.js";
import { until } from "../support/until.js";

/** Longer than any test: a lease, window or deadline that a busy machine cannot reach. */
export const LONG_MS = 600_000;

export const keySet = (digests: string[], shard = "shard"): KeySet => ({ digests, shard: () => shard });

/** A new attempt, with an owner of its own. */
export function holdOn(keys: string[] | KeySet, overrides: Partial<Hold> = {}): Hold {
  const set = Array.isArray(keys) ? keySet(keys) : keys;
  return { keys: set, owner: randomUUID(), fingerprint: "", leaseMs: LONG_MS, ...overrides };
}

export async function take(store: Store, keys: string[] | KeySet, overrides?: Partial<Hold>): Promise<Hold> {
  const hold = holdOn(keys, overrides);
  const answer = await store.acquire(hold, false);
  if (!answer.granted) throw new Error(`Refused: ${JSON.stringify(answer)}`);
  return hold;
}

export const release = (store: Store, hold: Hold) => store.settle(hold, freeing(hold.keys));

export const keep = (store: Store, hold: Hold, ttlMs = LONG_MS, result?: string) =>
  store.settle(
    hold,
    hold.keys.digests.map(() => ({ ttlMs, result })),
  );

export async function statesOf(store: Store, keys: string[] | KeySet): Promise<string[]> {
  return (await store.read(holdOn(keys).keys)).map((record) => record?.state ?? "free");
}

export const untilFree = (store: Store, keys: string[] | KeySet) =>
  until(async () => (await statesOf(store, keys)).every((state) => state === "free"));

/** Lets a hold's lease run out, as if its process had paused. */
export async function expire(store: Store, hold: Hold): Promise<void> {
  await store.renew({ ...hold, leaseMs: 1 });
  // Only forget waits for every server of a quorum.
  await store.forget(keySet(["unused"]));
  await sleep(5);
}

/** Starts watching, and resolves with the count of notices once listening has begun. */
export async function watching(store: Store, keys: KeySet, digest = keys.digests[0] as string) {
  const watch = { notices: -1, stop: () => {} };
  watch.stop = store.watch(keys, digest, () => void watch.notices++);
  await until(() => watch.notices >= 0);
  return watch;
}

export function opened(store: Store, warn: Warn = () => {}): Store {
  onTestFinished(store.open(warn));
  return store;
}

export const newPrefix = (): string => `test-${randomUUID()}`;

export function storeOn(client: RedisClient, options?: RedisStoreOptions, warn?: Warn): Store {
  return opened(redisStore(client, { prefix: newPrefix(), timeoutMs: LONG_MS, ...options }), warn);
}

export async function ready<Client extends Redis | Cluster>(client: Client): Promise<Client> {
  if (client.status !== "ready") await once(client, "ready");
  return client;
}

/** A server or topology for one test, which may break it. */
export async function owned<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

/** How a promise stands once everything that needs no I/O and no timer has run. */
export function atOnce(promise: Promise<unknown>): Promise<string> {
  const outcome = promise.then(
    () => "resolved",
    () => "rejected",
  );
  return Promise.race([outcome, new Promise<string>((resolve) => setImmediate(resolve, "pending"))]);
}

/** How often the servers ran a command during `work`, inside scripts too. */
export async function callsOf(command: string, servers: RedisServer[], work: () => Promise<unknown>) {
  await Promise.all(servers.map((server) => server.call("CONFIG", "RESETSTAT")));
  await work();
  const stats = await Promise.all(servers.map((server) => server.call("INFO", "commandstats")));
  return stats.reduce(
    (sum, text) => sum + Number(text.match(`cmdstat_${command}:calls=(\\d+)`)?.[1] ?? 0),
    0,
  );
}
