// A cancellation frees seats through `once(info, callback, { forget })`, and the ledger overrules a stale Redis.
import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { redisStore } from "../../../src/dedupe/redis.js";
import { missing } from "../../support/programs.js";
import { type RedisServer, startRedis } from "../../support/redis.js";
import { until } from "../../support/until.js";
import { fail, type Rig } from "./rig.js";

let started: Promise<RedisServer> | undefined;

/** One Redis for the test file, which ends it. */
export const fileRedis = (): Promise<RedisServer> => {
  started ??= startRedis();
  return started;
};

const BOOK = (who: string, seats = "[1, 2]") => `book(item: "${who}", seats: ${seats})`;
const CANCEL = 'cancel(item: "cancelled", seats: [1, 2], key: "k")';

export const seats = (rig: Rig) =>
  describe.skipIf(missing("redis"))("a cancellation", () => {
    async function boxOffice({ onTestFinished }, options = {}) {
      const server = await fileRedis();
      const redis = server.connect({ enableOfflineQueue: false, lazyConnect: true });
      await redis.connect();
      onTestFinished(() => redis.disconnect());
      const prefix = randomUUID();
      const asked = [];
      const resolve = ({ item, seats }, info, { finish }) => {
        const forget = (value) => {
          asked.push(value);
          return [{ field: "Mutation.book", args: { seats } }];
        };
        return rig.sell(info, item, finish, info.fieldName === "cancel" ? { forget } : undefined);
      };
      const store = redisStore(redis, { prefix, timeoutMs: 10_000 });
      const office = rig.server({ store, resolve, ...options });
      return {
        ...office,
        resolve,
        asked,
        keysInRedis: async () => (await server.call<string[]>("KEYS", `${prefix}:*`)).length,
        cutOff: () => new Promise((ended) => redis.once("end", ended).disconnect()),
        reconnect: () => redis.connect(),
      };
    }

    test("frees its seats in the ledger and in Redis, and no others", async (t) => {
      const office = await boxOffice(t);
      await office.call(BOOK("ann", "[1, 2, 3]"));

      expect(await office.call(CANCEL)).toBe("cancelled #2");
      expect(office.asked).toEqual(["cancelled #2"]);
      const statuses = await office.dedupe.inspect("Mutation.book", { seats: [1, 2, 3] });
      expect(statuses.map(({ heldIn }) => heldIn.length).sort()).toEqual([0, 0, 2]);
      expect(await office.call(BOOK("bob", "[2, 3]"))).toBe("DUPLICATE");
      expect(await office.call(BOOK("bob"))).toBe("bob #3");
    });

    test("while Redis is cut off still frees its seats, although Redis goes on holding them", async (t) => {
      const office = await boxOffice(t);
      await office.call(BOOK("ann"));
      await office.cutOff();
      expect(await office.call(CANCEL)).toBe("cancelled #2");
      expect(await office.keysInRedis()).toBe(2);
      await office.reconnect();

      expect(await retryingOutage(() => office.call(BOOK("bob")))).toBe("bob #3");
      expect(await office.call(BOOK("eve"))).toBe("DUPLICATE");
      expect(await rig.sales()).toEqual(["ann", "bob", "cancelled"]);
    });

    test("that rolls back frees nothing", async (t) => {
      const office = await boxOffice(t);
      await office.call(BOOK("ann"));

      expect(await office.call(CANCEL, { finish: () => fail() })).toBe("failed");
      expect(await office.call(CANCEL, { finish: () => new Error("returned") })).toBe("returned");
      expect(office.asked).toEqual([]);
      expect([await office.call(BOOK("bob")), await rig.call(BOOK("bob"))]).toEqual([
        "DUPLICATE",
        "DUPLICATE",
      ]);
    });

    test("that is replayed after someone else has booked frees nothing", async (t) => {
      const office = await boxOffice(t);
      await office.call(BOOK("ann"));
      await office.call(CANCEL);
      await office.call(BOOK("bob"));

      expect(await office.call(CANCEL)).toBe("cancelled #2");
      expect(await rig.call(CANCEL, { resolve: office.resolve })).toBe("cancelled #2");
      expect(office.asked).toHaveLength(1);
      expect([await office.call(BOOK("eve")), await rig.call(BOOK("eve"))]).toEqual([
        "DUPLICATE",
        "DUPLICATE",
      ]);
    });

    test("whose forget names no guarded field is rolled back", async () => {
      const forget = () => [{ field: "Mutation.boook", args: { seats: [1] } }];
      const resolve = ({ item }, info) => rig.sell(info, item, undefined, { forget });

      expect(await rig.call(CANCEL, { resolve })).toMatch(/Mutation\.boook/);
      expect(await rig.sales()).toEqual([]);
    });

    test("frees the seats of its own tenant only", async (t) => {
      const office = await boxOffice(t, { tenant: (context) => context.tenant });
      for (const tenant of ["a", "b"]) await office.call(BOOK("ann"), { tenant });
      await office.call(CANCEL, { tenant: "a" });

      expect(await office.call(BOOK("bob"), { tenant: "b" })).toBe("DUPLICATE");
      expect(await office.call(BOOK("bob"), { tenant: "a" })).toBe("bob #4");
    });

    test("is not assumed when the database cannot answer: the word of Redis stands", async (t) => {
      const office = await boxOffice(t);
      await office.call(BOOK("ann"));
      await rig.exec("alter table dedupe_claims rename to away");
      const answer = await office.call(BOOK("bob"));
      await rig.exec("alter table away rename to dedupe_claims");

      expect([answer, await office.keysInRedis()]).toEqual(["DUPLICATE", 2]);
    });
  });

/** The store refuses calls for a moment after an outage. */
async function retryingOutage(send: () => Promise<unknown>): Promise<unknown> {
  const [answer] = await until(async () => {
    const value = await send();
    return value !== "DEDUPE_UNAVAILABLE" && [value];
  });
  return answer;
}
