// One contender's call to Redis, in a loop. Arguments: the contender, and the Redis URL.
import { strictEqual } from "node:assert";
import { Idempotency } from "@node-idempotency/core";
import { RedisStorageAdapter } from "@node-idempotency/storage-adapter-redis";
import { redisStore } from "graphql-dedupe/redis";
import { Redis } from "ioredis";
import { createClient } from "redis";
import { Mutex } from "redis-semaphore";
import Redlock from "redlock";
import { dedupeWith, guarded } from "./guarded.js";
import { type Call, takeTurns } from "./loop.js";

export type Contender = keyof typeof CONTENDERS;

type Client = Parameters<typeof redisStore>[0];

const LEASE_MS = 5000;
const STORED_ORDERS = 1000;
const [contender, url] = process.argv.slice(2) as [Contender, string];

const userOf = (n: number): { name: string; age: number; sex: string } => ({
  name: `user ${n}`,
  age: n,
  sex: "OTHER",
});

function lockNames(n: number): [string, string] {
  const { name, age, sex } = userOf(n);
  return [`user:${name}:${age}`, `user:${age}:${sex}`];
}

const inputOf = (id: number): object => ({
  userId: "1",
  items: [{ sku: "tea", quantity: 2, unitPriceCents: 450 }],
  note: `order ${id}`,
});

let lastId = 0;
const newOrder = (): object => ({
  id: lastId++,
  userId: 1,
  totalCents: 900,
  note: null,
  createdAt: new Date(),
});

/** Stores the orders. A call that ran again would answer with a new id. */
async function replaying(place: (id: number) => Promise<unknown>): Promise<Call> {
  for (let id = 0; id < STORED_ORDERS; id++) await place(id);
  return async (n) => {
    const id = n % STORED_ORDERS;
    strictEqual(((await place(id)) as { id: number }).id, id);
  };
}

function freshKeys(client: Client): Call {
  const write = guarded(
    `type Mutation {
      write(name: String!, age: Int!, sex: String!): Any @dedupe(keys: ["name,age", "age,sex"], ttlMs: 600000)
    }`,
    dedupeWith({ store: redisStore(client) }),
    (user) => user,
  );
  return (n) => write(userOf(n));
}

/** Both of our contenders use one Redis, so each has keys of its own. */
function replays(client: Client, prefix: string): Promise<Call> {
  const write = guarded(
    'type Mutation { write(input: Any, key: String): Any @dedupe(onDuplicate: REPLAY, idempotencyKey: "key") }',
    dedupeWith({ store: redisStore(client) }),
    newOrder,
  );
  return replaying((id) => write({ input: inputOf(id), key: `${prefix} ${id}` }));
}

const CONTENDERS = {
  dedupe: () => freshKeys(new Redis(url)),
  "dedupe on node-redis": async () => freshKeys(await createClient({ url }).connect()),

  redlock(): Call {
    const redlock = new Redlock([new Redis(url)], { retryCount: 0 });
    return async (n) => (await redlock.acquire(lockNames(n), LEASE_MS)).release();
  },

  /** A mutex has one key, so two are taken side by side. */
  "redis-semaphore"(): Call {
    const client = new Redis(url);
    return async (n) => {
      const mutexes = lockNames(n).map((name) => new Mutex(client, name, { acquireAttemptsLimit: 1 }));
      await Promise.all(mutexes.map((mutex) => mutex.acquire()));
      await Promise.all(mutexes.map((mutex) => mutex.release()));
    };
  },

  "dedupe replay": () => replays(new Redis(url), "key"),
  "dedupe replay on node-redis": async () => replays(await createClient({ url }).connect(), "KEY"),

  async "@node-idempotency/core"(): Promise<Call> {
    const storage = new RedisStorageAdapter({ url });
    await storage.connect();
    const idempotency = new Idempotency(storage);
    return replaying(async (id) => {
      const headers = { "idempotency-key": `key ${id}` };
      const request = { method: "POST", path: "/orders", headers, body: { input: inputOf(id) } };
      const stored = await idempotency.onRequest(request);
      if (stored) return stored.body;
      const body = newOrder();
      await idempotency.onResponse(request, { body });
      return body;
    });
  },
};

takeTurns(await CONTENDERS[contender]());
