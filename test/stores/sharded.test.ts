// One address with slots behind it: a cluster-enabled server that holds every slot, and a plain client.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSlottedRedis } from "../support/cluster.js";
import { missing } from "../support/programs.js";
import type { RedisServer } from "../support/redis.js";
import { until } from "../support/until.js";
import { documentedAcl } from "./acl.js";
import { callsOf, keySet, newPrefix, ready, storeOn, take } from "./holds.js";
import { nodeRedisOn } from "./node-redis.js";
import { storeSuite } from "./suite.js";

describe.skipIf(missing("redis"))("one address with slots behind it", () => {
  let server: RedisServer;
  beforeAll(async () => {
    server = await startSlottedRedis();
  });
  afterAll(() => server.stop());

  describe.each([
    ["ioredis", (options = {}) => ready(server.connect(options))],
    ["node-redis", (options = {}) => nodeRedisOn(server, options)],
  ])("through %s", (_, connect) => {
    storeSuite(async (prefix) => storeOn(await connect(), { prefix, sharded: true }));

    test("with sharded, keys are tagged and batched by slot, and nothing warns", async () => {
      const [prefix, codes] = [newPrefix(), [] as string[]];
      const store = storeOn(await connect(), { prefix, sharded: true }, (code) => codes.push(code));
      const takeAll = () =>
        Promise.all(["1x", "2x", "1y", "2y"].map(([shard, digest]) => take(store, keySet([digest], shard))));
      expect(await callsOf("evalsha", [server], takeAll)).toBe(2);
      expect(await server.call("EXISTS", `${prefix}:v1:{1}x`, `${prefix}:v1:{1}y`)).toBe(2);
      expect(codes).toEqual([]);
    });

    test("without sharded, a warning names it before any call", async () => {
      const warnings: string[] = [];
      storeOn(await connect(), {}, (code, message) => warnings.push(`${code} ${message}`));
      await until(() => warnings.length > 0);
      expect(warnings).toEqual([expect.stringMatching(/^REDIS_HAS_SLOTS .*sharded: true/)]);
    });

    test("where INFO shows nothing, CROSSSLOT names sharded, warns once, and stops no other call", async () => {
      await server.call("ACL", "SETUSER", "app", ...documentedAcl(), "-info");
      const client = await connect({ username: "app", password: "password", enableReadyCheck: false });
      const codes: string[] = [];
      const store = storeOn(client, { prefix: `dedupe:${newPrefix()}` }, (code) => codes.push(code));
      await take(store, ["alone"]);
      expect(codes).toEqual([]);
      await expect(take(store, ["a", "b"])).rejects.toThrow(/CROSSSLOT.*sharded: true/);
      await expect(take(store, ["c", "d"])).rejects.toThrow("sharded: true");
      expect(codes).toEqual(["REDIS_HAS_SLOTS"]);
      await until(() => take(store, [crypto.randomUUID()]));
    });
  });
});
