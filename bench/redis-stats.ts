import type { RedisServer } from "../test/support/redis.js";

/** What the benchmark's own look at Redis sends. */
const OWN_COMMANDS = /^(info|config|client|flushall|dbsize)\b/;

/** How often Redis has run each command since the last count, inside scripts too. */
export async function countCommands(redis: RedisServer): Promise<Map<string, number>> {
  const stats = await redis.call("INFO", "commandstats");
  await redis.call("CONFIG", "RESETSTAT");
  const lines = [...stats.matchAll(/^cmdstat_(\S+?):calls=(\d+)/gm)];
  const counts = lines.map(([, name = "", calls]): [string, number] => [name, Number(calls)]);
  return new Map(counts.filter(([name]) => !OWN_COMMANDS.test(name)));
}

/** How often a key has been written or deleted, by whichever command. This Redis never saves. */
export async function countChanges(redis: RedisServer): Promise<number> {
  return Number(/^rdb_changes_since_last_save:(\d+)/m.exec(await redis.call("INFO", "persistence"))?.[1]);
}
