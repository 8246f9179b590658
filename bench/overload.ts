// Three loads that are too much for one server with default settings and a heap of 256 MB.
import { setTimeout as sleep } from "node:timers/promises";
import { killChildren } from "../test/support/processes.js";
import { SMALL_HEAP } from "../test/support/server.js";
import { Crowd } from "./crowd.js";
import { ITEMS_PER_ORDER, itemsOf, placeOrders, requestFor } from "./load.js";
import { keepCalling, type Plan, rateOf } from "./rounds.js";
import { type Dialect, type Shop, shopsOn } from "./shop.js";
import { markdownTable } from "./table.js";

/** Ten times the chaos run's. */
const FLOOD_PER_SECOND = 3000;
const RETRY_AFTER_MS = 4000;
const ITEMS = itemsOf(ITEMS_PER_ORDER);

interface Load {
  readonly name: string;
  readonly dialect: Dialect;
  /** Sends for about `forMs`, and resolves when it has stopped. It gives `pending` what is still unanswered. */
  send(crowd: Crowd, run: { forMs: number; bestRate: number; pending: Promise<unknown>[] }): Promise<unknown>;
}

const loop = (crowd: Crowd, clients: number, forMs: number): Promise<unknown> =>
  keepCalling(clients, forMs, () => crowd.send(requestFor(ITEMS)));

const LOADS: readonly Load[] = [
  {
    name: "400 connections loop, and 600 more arrive",
    dialect: "SQLite",
    async send(crowd, { forMs, pending }) {
      pending.push(loop(crowd, 400, forMs));
      await sleep(forMs * 0.2);
      pending.push(loop(crowd, 600, forMs * 0.8));
      await sleep(forMs * 0.8);
    },
  },
  {
    name: "3,000 orders a second or twice the best rate, answered or not",
    dialect: "PostgreSQL",
    async send(crowd, { forMs, bestRate, pending }) {
      const perMs = Math.max(FLOOD_PER_SECOND, 2 * bestRate) / 1000;
      const startedAt = performance.now();
      for (let sent = 0; performance.now() - startedAt < forMs; await sleep(5)) {
        for (; sent < (performance.now() - startedAt) * perMs; sent++)
          pending.push(crowd.send(requestFor(ITEMS)));
      }
    },
  },
  {
    name: "150 invalid bodies of 871 KB, beside 64 connections that loop",
    dialect: "SQLite",
    async send(crowd, { forMs, pending }) {
      const tooManyItems = Buffer.from(requestFor(Array(17_420).fill(ITEMS[0])));
      // Shorter than the others, or the time after the last body would hide what they cost.
      pending.push(loop(crowd, 64, forMs / 3));
      for (let count = 0; count < 150; count++) pending.push(crowd.sendOnNewConnection(tooManyItems));
      await sleep(forMs / 3);
    },
  },
];

/** Ten times a second, an order on a new connection, and later the same again on another. */
function sendWithRetries(crowd: Crowd, pending: Promise<unknown>[]): NodeJS.Timeout {
  return setInterval(() => {
    const request = requestFor(ITEMS);
    pending.push(crowd.sendOnNewConnection(request));
    pending.push(sleep(RETRY_AFTER_MS).then(() => crowd.sendOnNewConnection(request)));
  }, 100);
}

async function bestRateOf({ server }: Shop, roundMs: number): Promise<number> {
  const rates: number[] = [];
  // The first also warms the server up.
  for (const connections of [64, 64, 200])
    rates.push(rateOf(await placeOrders(server.port, roundMs, { connections })));
  return Math.max(...rates);
}

async function measure({ name, dialect, send }: Load, { roundMs, profiler }: Plan): Promise<string[]> {
  const shop = await (await shopsOn(dialect))(profiler, undefined, SMALL_HEAP);
  const bestRate = await bestRateOf(shop, roundMs);
  const before = await shop.count("orders");
  const crowd = new Crowd(shop.server.port);
  const pending: Promise<unknown>[] = [];

  const startedAt = performance.now();
  const retries = sendWithRetries(crowd, pending);
  await send(crowd, { forMs: 6 * roundMs, bestRate, pending });
  clearInterval(retries);
  const rate = rateOf({ done: crowd.counts.placed, elapsedMs: performance.now() - startedAt });
  await Promise.all(pending);
  crowd.close();

  const { placed, busy, unanswered } = crowd.counts;
  const orders = await shop.count("orders");
  const duplicates = orders - (await shop.count("(select distinct note from orders) as notes"));
  const sent = Object.values(crowd.counts).reduce((sum, count) => sum + count);
  return [
    `${name}, on ${dialect}`,
    `${sent}`,
    `${Math.round(crowd.slowestMs)} ms`,
    `${busy}`,
    `${unanswered}`,
    `${Math.round(rate)}/s of ${Math.round(bestRate)}/s, ${Math.round((100 * rate) / bestRate)}%`,
    `${orders - before - placed}`,
    `${duplicates}`,
  ];
}

export async function overload(plan: Plan): Promise<void> {
  const rows: string[][] = [];
  for (const load of LOADS) {
    rows.push(await measure(load, plan));
    await killChildren();
  }
  const head = [
    "Load",
    "Requests",
    "Slowest answer",
    "SERVER_BUSY",
    "Unanswered",
    "Successes, of the best rate",
    "Written with no answer",
    "Duplicates",
  ];
  console.log(markdownTable(head, 1, rows));
}
