// Puts a distance between the contenders and their Redis and PostgreSQL.
import { Redis } from "ioredis";
import pg from "pg";
import type { Question, RoundTrips } from "./processes/network.js";
import { median } from "./rounds.js";
import { startWorker } from "./workers.js";

const PINGS = 200;
/** The most that the proxy's own two hops can plausibly take. A higher reading comes from a busy machine. */
const MAX_HOPS_MS = 0.2;

export interface Trips {
  readonly redis: number;
  readonly postgres: number;
}

export interface Network {
  /** The URL of a new proxy to the given one. */
  reroute(url: string): Promise<string>;
  /** Runs the calls, and says how many round trips each of them took on average. */
  tripsDuring<Calls extends { done: number }>(calls: () => Promise<Calls>): Promise<Calls & Trips>;
  /** From now on a round trip takes `addedMs` longer than a direct one. Prints what it measures on these servers. */
  add(addedMs: number, redisUrl: string, postgresUrl: string): Promise<void>;
}

/** The median round trip of the cheapest command. */
async function pingMs(url: string): Promise<number> {
  const client = url.startsWith("redis") ? new Redis(url, { lazyConnect: true }) : new pg.Client(url);
  await client.connect();
  const times: number[] = [];
  while (times.length < PINGS) {
    const sentAt = performance.now();
    await (client instanceof Redis ? client.ping() : client.query("select 1"));
    times.push(performance.now() - sentAt);
  }
  await (client instanceof Redis ? client.quit() : client.end());
  return median(times);
}

export async function startNetwork(): Promise<Network> {
  const { ask } = await startWorker<Question, object>("network", []);
  const reroute = async (url: string): Promise<string> =>
    ((await ask({ proxyTo: url })) as { url: string }).url;
  return {
    reroute,
    async tripsDuring(calls) {
      await ask({ count: true });
      const work = await calls();
      const trips = (await ask({ count: true })) as RoundTrips;
      const each = (scheme: string): number => (trips[scheme] ?? 0) / work.done;
      return { ...work, redis: each("redis:"), postgres: each("postgres:") };
    },
    async add(addedMs, redisUrl, postgresUrl) {
      const measure = async (url: string): Promise<[direct: number, proxied: number]> => [
        await pingMs(url),
        await pingMs(await reroute(url)),
      ];
      // The proxy's own two hops take time too, which is measured and taken off the delay.
      await ask({ delayMs: addedMs });
      const [direct, proxied] = await measure(redisUrl);
      const hopsMs = Math.min(Math.max(0, proxied - direct - addedMs), MAX_HOPS_MS);
      await ask({ delayMs: addedMs - hopsMs });
      for (const [name, url] of Object.entries({ Redis: redisUrl, PostgreSQL: postgresUrl })) {
        const [near, far] = (await measure(url)).map((ms) => ms.toFixed(2));
        console.log(`A round trip to ${name}: ${far} ms through the proxy, ${near} ms without it`);
      }
    },
  };
}
