import { Cluster, Redis } from "ioredis";
import { expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/stores/memory.js";
import { quorumStore } from "../../src/dedupe/stores/quorum.js";
import { redisStore } from "../../src/dedupe/stores/redis/redis-store.js";

// These clients never connect.
const client = new Redis({ lazyConnect: true });
const cluster = new Cluster([], { lazyConnect: true });

test.each([[undefined], ["redis://127.0.0.1"], [{ evalSha() {}, duplicate() {} }]])(
  "redisStore refuses %j for a client",
  (notClient) => {
    expect(() => redisStore(notClient as never)).toThrow(
      "redisStore: the client must be an ioredis Redis or Cluster, or a node-redis client or cluster.",
    );
  },
);

test.each([
  [{ prefix: "{app}" }, "prefix must be a string with no braces, and not empty."],
  [{ prefix: "" }, "prefix must be a string with no braces, and not empty."],
  [{ timeoutMs: 0 }, "timeoutMs must be a whole number from 1 to 2147483647."],
  [{ timeoutMs: "1000" }, "timeoutMs must be a whole number from 1 to 2147483647."],
  [{ minReplicas: -1 }, "minReplicas must be a whole number from 0 to 2147483647."],
  [{ timeout: 1000 }, 'unknown option "timeout". Did you mean "timeoutMs"?'],
  [{ sharded: "true" }, "sharded must be true or false."],
  [{ sharded: true, minReplicas: 1 }, "minReplicas cannot be honoured on Cluster or with sharded"],
  ["app", "the options must be an object."],
  [null, "the options must be an object."],
])("redisStore refuses the options %j", (options, message) => {
  expect(() => redisStore(client, options as never)).toThrow(`redisStore: ${message}`);
});

test("redisStore refuses minReplicas on Cluster", () => {
  expect(() => redisStore(cluster, { minReplicas: 1 })).toThrow("minReplicas cannot be honoured on Cluster");
  expect(redisStore(cluster, { minReplicas: 0 }).outlivesProcess).toBe(true);
});

test("quorumStore refuses what is not an array of stores", () => {
  for (const stores of [undefined, redisStore(client), [client, client, client]]) {
    expect(() => quorumStore(stores as never)).toThrow(
      "pass an array of stores, each made by redisStore(client).",
    );
  }
});

test("quorumStore refuses fewer than three stores, and one given twice", () => {
  const [one, two] = [memoryStore(), memoryStore()];
  expect(() => quorumStore([one, two])).toThrow("at least 3 different stores");
  expect(() => quorumStore([one, two, one])).toThrow("at least 3 different stores");
});
