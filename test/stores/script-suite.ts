// The Lua script's protocol, and what differs between Redis builds: refusals, ACLs and the script cache.
import { describe, expect, test } from "vitest";
import { SCRIPT } from "../../src/dedupe/stores/redis/script.js";
import type { RedisBuild } from "../support/programs.js";
import { type RedisServer, startRedis } from "../support/redis.js";
import { until } from "../support/until.js";
import { documentedAcl } from "./acl.js";
import {
  holdOn,
  keep,
  LONG_MS,
  newPrefix,
  owned,
  release,
  statesOf,
  storeOn,
  take,
  watching,
} from "./holds.js";

export function scriptSuite(build: RedisBuild, server: () => RedisServer): void {
  describe("the script", () => {
    /** Sends operations, each as `[name, keys, ...arguments]`, in one call. */
    function sender() {
      const client = server().connect({ keyPrefix: newPrefix() });
      return (...operations: [name: string, keys: string[], ...rest: (string | number)[]][]) => {
        const keys = operations.flatMap(([, names]) => names);
        const args = operations.flatMap(([name, names, ...rest]) => [name, names.length, ...rest]);
        return client.eval(SCRIPT, keys.length, ...keys, JSON.stringify(args.map(String)));
      };
    }

    test("acquire answers 1 or the foreign records, and queue marks them as awaited", async () => {
      const replies = await sender()(
        ["acquire", ["a"], "|one|f", LONG_MS],
        ["acquire", ["b", "a"], "|two|", LONG_MS],
        ["queue", ["a"], "|two|", LONG_MS],
        ["read", ["a"]],
      );
      expect(replies).toEqual([1, ["", "r|one|f"], ["r|one|f"], ["w|one|f", expect.any(Number)]]);
    });

    test("renew and settle answer 1 if all keys were held, else 0", async () => {
      const replies = await sender()(
        ["acquire", ["a"], "|one|", LONG_MS],
        ["renew", ["a"], "|one|", LONG_MS],
        ["renew", ["a", "b"], "|one|", LONG_MS],
        ["settle", ["a"], "|two|", 0, ""],
        ["settle", ["a"], "|one|", 0, ""],
      );
      expect(replies).toEqual([1, 1, 0, 0, 1]);
    });

    test("read answers each record with its time left, and forget answers 1", async () => {
      const replies = await sender()(
        ["settle", ["a"], "|one|f", "Infinity", "|order"],
        ["read", ["a", "b"]],
        ["forget", ["a"]],
        ["read", ["a"]],
      );
      expect(replies).toEqual([0, ["k|one|f|order", -1, "", 0], 1, ["", 0]]);
    });

    test("a long record is sent once, after the replies", async () => {
      const result = `|${"x".repeat(2000)}`;
      const replies = await sender()(
        ["settle", ["a"], "|one|f", "Infinity", result],
        ["acquire", ["a"], "|two|", LONG_MS],
        ["read", ["a"]],
      );
      expect(replies).toEqual([0, ["=1"], ["=1", -1], `k|one|f${result}`]);
    });

    test("a refused operation answers with the error's text, and stops no other", async () => {
      const replies = await sender()(["acquire", ["a"], "|one|", -1], ["acquire", ["a"], "|two|", LONG_MS]);
      expect(replies).toEqual([expect.stringContaining("invalid expire time"), 1]);
    });
  });

  test("a flushed script cache costs no call", async () => {
    const store = storeOn(server().connect());
    const hold = await take(store, ["a"]);
    await server().call("SCRIPT", "FLUSH");
    expect(await store.renew(hold)).toBe(true);
  });

  test("with its memory full, Redis refuses new keys, yet knows duplicates, renews and releases", async () => {
    const full = await owned(startRedis({ build }));
    const store = storeOn(full.connect({ stringNumbers: true }));
    const hold = await take(store, ["a"]);
    await full.call("CONFIG", "SET", "maxmemory", 1);
    await expect(take(store, ["b"])).rejects.toThrow("OOM");
    expect(await store.acquire(holdOn(["a"]), true)).toMatchObject({ granted: false });
    expect(await store.renew(hold)).toBe(true);
    expect(await release(store, hold)).toBe(true);
    expect(await statesOf(store, ["a", "b"])).toEqual(["free", "free"]);
  });

  describe("under an ACL", () => {
    async function restricted(...further: string[]) {
      const username = newPrefix();
      await server().call("ACL", "SETUSER", username, ...documentedAcl(), ...further);
      return storeOn(server().connect({ username, password: "password" }), { prefix: `dedupe:${username}` });
    }

    test("the documented commands are enough", async () => {
      const store = await restricted();
      await server().call("SCRIPT", "FLUSH");
      const hold = await take(store, ["a"]);
      await store.acquire(holdOn(["a"]), true);
      const watch = await watching(store, hold.keys);
      expect([await store.renew(hold), await keep(store, hold)]).toEqual([true, true]);
      await until(() => watch.notices > 0);
      expect(await statesOf(store, ["a"])).toEqual(["kept"]);
      await store.forget(hold.keys);
      expect(await statesOf(store, ["a"])).toEqual(["free"]);
    });

    test("locks work without pub/sub", async () => {
      const store = await restricted("-publish", "-subscribe", "-unsubscribe");
      const hold = await take(store, ["a"]);
      await store.acquire(holdOn(["a"]), true);
      (await watching(store, hold.keys)).stop();
      expect(await release(store, hold)).toBe(true);
    });

    test("a refusal is passed on without the stored result", async () => {
      const store = await restricted("-evalsha");
      const error = await keep(store, holdOn(["a"]), LONG_MS, "private").catch((thrown) => thrown);
      expect(error.message).toContain("NOPERM");
      expect(JSON.stringify({ ...error, cause: error.cause })).not.toContain("private");
    });
  });
}
