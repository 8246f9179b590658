// One chaos run: orders arrive at a steady rate while the scheduled faults strike.
import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../support/random.js";
import { newCustomer } from "../support/shop.js";
import { placeOrder } from "./customer.js";
import { type Fault, type ScheduleOptions, schedule } from "./faults.js";
import { check, type Intent, readOrders, type Violations } from "./history.js";
import { type Rig, type RigOptions, startRig } from "./rig.js";

export interface ChaosOptions extends RigOptions, ScheduleOptions {
  /** New orders a second. */
  rate: number;
}

export interface Strike {
  name: string;
  startedAt: number;
  endedAt: number;
}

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
    const { intents, strikes } = await play(rig, options, log);
    const rows = await readOrders(rig.databaseUrl);
    const violations = { ...check(intents, rows), crashed: rig.crashes };
    return { intents, strikes, rows: rows.length, violations };
  } finally {
    await rig.stop();
  }
}

/** Orders do not wait for earlier ones: in a stall they pile up, and each counts its full delay. */
async function play(
  rig: Rig,
  options: ChaosOptions,
  log: (line: string) => void,
): Promise<Pick<ChaosResult, "intents" | "strikes">> {
  const { seed, orders, faults, rate } = options;
  const shop = { urls: rig.hosts.map(({ url }) => url), openCalls: 0 };
  const orderFor = await newCustomer(shop.urls[0] as string);
  const due = schedule(options);
  const lanes = new Map<Fault["lane"], Promise<void>>();
  const intents: Promise<Intent>[] = [];
  const strikes: Strike[] = [];

  async function strike({ name, strike }: Fault, order: number): Promise<void> {
    const record = { name, startedAt: performance.now(), endedAt: Infinity };
    log(`fault ${strikes.push(record)}/${faults} at order ${order}/${orders}: ${name}`);
    await strike(rig, seeded(seed, `fault ${order}`));
    record.endedAt = performance.now();
  }

  let nextAt = performance.now();
  for (let order = 0; order < orders; order++) {
    const fault = due.get(order);
    if (fault) {
      // New orders wait for the lane, or the faults that fell behind would strike an idle system.
      const heldAt = performance.now();
      await lanes.get(fault.lane);
      nextAt += performance.now() - heldAt;
      lanes.set(fault.lane, strike(fault, order));
    }
    nextAt += 1000 / rate;
    if (nextAt > performance.now()) await sleep(nextAt - performance.now());
    while (shop.openCalls >= MAX_OPEN_CALLS) await sleep(10);
    const note = `order ${order}`;
    intents.push(placeOrder(shop, orderFor(note), Math.min(nextAt, performance.now()), seeded(seed, note)));
  }
  await Promise.all(lanes.values());
  return { intents: await Promise.all(intents), strikes };
}
