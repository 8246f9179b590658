// The script buffers a batch's writes and sends them with MSETEX where it may. No caller may be able to tell.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { redisStore } from "../../src/dedupe/stores/redis/redis-store.js";
import type { Store } from "../../src/dedupe/stores/store.js";
import type { RedisBuild } from "../support/programs.js";
import { type RedisServer, startRedis } from "../support/redis.js";
import { documentedAcl } from "./acl.js";
import {
  callsOf,
  holdOn,
  keep,
  keySet,
  LONG_MS,
  newPrefix,
  owned,
  statesOf,
  storeOn,
  take,
} from "./holds.js";

const KEYS = [..."abcdefgh"];
const TEN = [..."0123456789"];

/** Times so far apart that what is left of one still tells which it was. */
const ttl = fc.constantFrom(LONG_MS, 2 * LONG_MS, 3 * LONG_MS);
const roughly = (ms: number) => Math.round(ms / LONG_MS);

const operation = fc.record({
  name: fc.constantFrom("acquire", "acquire", "settle", "settle", "renew", "read", "forget"),
  keys: fc.oneof(fc.subarray(KEYS, { minLength: 1 }), fc.subarray(KEYS, { minLength: 1, maxLength: 2 })),
  owner: fc.constantFrom("ann", "bo"),
  leaseMs: ttl,
  ttlMs: fc.oneof(ttl, fc.constantFrom(0, Infinity)),
  flag: fc.boolean(),
});

async function perform(store: Store, { name, keys, owner, leaseMs, ttlMs, flag }) {
  const hold = holdOn(keys, { owner, leaseMs });
  if (name === "acquire") return store.acquire(hold, flag);
  if (name === "renew") return store.renew(hold);
  if (name === "forget") return store.forget(hold.keys, flag ? keys.map(() => owner) : undefined);
  if (name === "settle")
    return store.settle(
      hold,
      keys.map((result) => ({ ttlMs, result, inLedger: flag })),
    );
  const records = await store.read(hold.keys);
  return records.map((record) => record && { ...record, remainingMs: roughly(record.remainingMs) });
}

export function writeSuite(build: RedisBuild, server: () => RedisServer): void {
  const takeTen = (store: Store) => Promise.all(TEN.map((key) => take(store, [key])));
  const hasMsetex = async () => (await server().call<unknown[]>("COMMAND", "INFO", "MSETEX"))[0] !== null;

  async function userWith(rules: string[]): Promise<Store> {
    const username = newPrefix();
    await server().call("ACL", "SETUSER", username, ...rules);
    const client = server().connect({ username, password: "password" });
    const store = storeOn(client, { prefix: `dedupe:${username}` });
    await store.read(keySet(["connected"]));
    return store;
  }

  describe("a batch's writes", () => {
    test("give the answers and leave the records that they would one by one", async () => {
      const client = server().connect();
      const stored = async (prefix: string) => {
        const names = KEYS.map((key) => `${prefix}:v1:${key}`);
        const left = await Promise.all(names.map((name) => client.pttl(name)));
        return [await client.mget(names), left.map((ms) => (ms < 0 ? ms : roughly(ms)))];
      };
      const property = fc.asyncProperty(
        fc.array(operation, { maxLength: 12, size: "max" }),
        async (operations) => {
          const prefixes = [newPrefix(), newPrefix()];
          const [batched, single] = prefixes.map((prefix) =>
            redisStore(client, { prefix, timeoutMs: LONG_MS }),
          );
          const expected = [];
          for (const each of operations) expected.push(await perform(single, each));
          expect(await Promise.all(operations.map((each) => perform(batched, each)))).toEqual(expected);
          expect(await stored(prefixes[0])).toEqual(await stored(prefixes[1]));
        },
      );
      await fc.assert(property, { numRuns: 150, seed: 1 });
    });

    test("take one MSETEX where the server has it, and cause no error where it has not", async () => {
      const store = await userWith([...documentedAcl(), "+@write"]);
      // One connection throughout, since a new one's handshake causes errors on an old server.
      const admin = server().connect();
      await admin.config("RESETSTAT");
      await takeTen(store);
      const stats = await admin.info("all");
      expect(stats).toContain(`cmdstat_set:calls=${(await hasMsetex()) ? 1 : 10},`);
      expect(stats).not.toContain("errorstat_");
      expect(await statesOf(store, TEN)).toEqual(Array(10).fill("running"));
    });

    test("need no command beyond the documented ACL, and leave nothing in its log", async () => {
      const store = await userWith(documentedAcl());
      await server().call("ACL", "LOG", "RESET");
      expect(await callsOf("set", [server()], () => takeTen(store))).toBe(10);
      expect(await statesOf(store, TEN)).toEqual(Array(10).fill("running"));
      expect(await server().call("ACL", "LOG")).toEqual([]);
    });

    test("are each refused by a full Redis, which still answers the batch's duplicate", async () => {
      const full = await owned(startRedis({ build }));
      const store = storeOn(full.connect());
      await keep(store, await take(store, ["kept"]));
      await full.call("CONFIG", "SET", "maxmemory", 1);
      const answers = await Promise.all(
        [...TEN, "kept"].map((key) => store.acquire(holdOn([key]), false).catch(({ message }) => message)),
      );
      expect(answers).toMatchObject([...Array(10).fill(expect.stringContaining("OOM")), { granted: false }]);
    });
  });
}
