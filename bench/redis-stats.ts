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
