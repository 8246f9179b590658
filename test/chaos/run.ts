// One chaos run of orders.
import { seeded } from "../support/random.js";
import { type NewOrder, newCustomer } from "../support/shop.js";
import { placeOrder } from "./customer.js";
import { check, type Intent, readOrders, type Violations } from "./history.js";
import { type ChaosOptions, play, type Strike, type Workload } from "./play.js";
import { type Launch, type Rig, startRig } from "./rig.js";

export interface ChaosResult {
  intents: Intent[];
  strikes: Strike[];
  rows: number;
  violations: Violations & { crashed: string[] };
}

/** The servers that take the orders. */
export interface Servers {
  /** By default they are the packaged server. */
  readonly launch?: Launch;
  /** Makes the shop ready, and gives a maker of orders, which differ by their note. */
  open(rig: Rig): Promise<(note: string) => NewOrder>;
}

const PACKAGED: Servers = { open: ({ hosts }) => newCustomer(hosts[0].url) };

/** With more, a request can sit unread in a socket for longer than the window, and is rightly a new order. */
const MAX_OPEN_CALLS = 300;

export async function runChaos(
  options: ChaosOptions,
  log: (line: string) => void,
  { launch, open }: Servers = PACKAGED,
): Promise<ChaosResult> {
  const rig = await startRig(options, launch);
  try {
    const shop = { urls: rig.hosts.map(({ url }) => url), openCalls: 0 };
    const orderFor = await open(rig);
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
