// One chaos run of orders on the packaged server.
import { seeded } from "../support/random.js";
import { newCustomer } from "../support/shop.js";
import { placeOrder } from "./customer.js";
import { check, type Intent, readOrders, type Violations } from "./history.js";
import { type ChaosOptions, play, type Strike, type Workload } from "./play.js";
import { startRig } from "./rig.js";

export interface ChaosResult {
  intents: Intent[];
  strikes: Strike[];
  rows: number;
  violations: Violations & { crashed: string[] };
}

/** With more, a request can sit unread in a socket for longer than the window, and is rightly a new order. */
const MAX_OPEN_CALLS = 300;

export async function runChaos(options: ChaosOptions, log: (line: string) => void): Promise<ChaosResult> {
  const rig = await startRig(options);
  try {
    const shop = { urls: rig.hosts.map(({ url }) => url), openCalls: 0 };
    const orderFor = await newCustomer(shop.urls[0] as string);
    const workload: Workload<Intent> = {
      isFull: () => shop.openCalls >= MAX_OPEN_CALLS,
      visit: (order, dueAt) =>
        placeOrder(shop, orderFor(`order ${order}`), dueAt, seeded(options.seed, `order ${order}`)),
    };
    const { visits: intents, strikes } = await play(rig, options, workload, log);
    const rows = await readOrders(rig.databaseUrl);
    const violations = { ...check(intents, rows), crashed: rig.crashes };
    return { intents, strikes, rows: rows.length, violations };
  } finally {
    await rig.stop();
  }
}
