// Runs schedules. load.ts bundles this file with the library.
import { setImmediate } from "node:timers/promises";
import { checkCallsEnded } from "./checks.js";
import { replaceGlobals } from "./model/globals.js";
import { type Violation, World } from "./model/world.js";
import { clicks } from "./scenarios/clicks.js";
import { intents } from "./scenarios/intents.js";
import { orders } from "./scenarios/orders.js";
import { payments } from "./scenarios/payments.js";
import { seats } from "./scenarios/seats.js";

const PLAYS = {
  "orders without a ledger": (world: World) => orders(world, false),
  orders: (world: World) => orders(world, true),
  clicks,
  seats,
  payments,
  intents,
};

export type Scenario = keyof typeof PLAYS;

/** The seeds go round this list. */
const SCENARIOS: Scenario[] = [
  "orders without a ledger",
  "orders",
  "orders",
  "clicks",
  "seats",
  "payments",
  "payments",
  "intents",
  "intents",
];

const scenarioOf = (seed: number): Scenario => SCENARIOS[seed % SCENARIOS.length];

export interface Failure extends Violation {
  readonly seed: number;
}

async function play(seed: number, keepsHistory: boolean): Promise<World> {
  const world = new World(seed, keepsHistory);
  const crash = (error: unknown): void => world.fail("nothing throws unhandled", String(error));
  let finished = false;
  const start = async (): Promise<void> => {
    await PLAYS[scenarioOf(seed)](world).catch(crash);
    finished = true;
  };
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  process.on("unhandledRejection", crash);
  const restoreGlobals = replaceGlobals(world);
  world.scheduler.after(0, world.clients, start);
  await world.scheduler.run().catch(crash);
  restoreGlobals();
  Error.stackTraceLimit = stackTraceLimit;
  // Node reports unhandled rejections only when its own loop gets a turn.
  await setImmediate();
  process.off("unhandledRejection", crash);
  if (!finished) world.fail("every call ends", "The scenario never did.");
  checkCallsEnded(world);
  return world;
}

/** Runs the schedules of `count` seeds in a row, or `only` those of one scenario, and stops at the first that breaks a promise. */
export async function firstFailure(
  firstSeed: number,
  count: number,
  only?: Scenario,
): Promise<Failure | undefined> {
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    if (only && scenarioOf(seed) !== only) continue;
    const { violation } = await play(seed, false);
    if (violation) return { seed, ...violation };
  }
  return undefined;
}

/** What happens in the seed's schedule, a line for each event, with its time in milliseconds. */
export async function historyOf(seed: number): Promise<string[]> {
  const { app, history } = await play(seed, true);
  const lines = history
    .toSorted((one, other) => one.at - other.at)
    .map(({ at, text }) => `${at.toFixed(1).padStart(10)}  ${text}`);
  return [`${app.fields}, ${app.hasLedger ? "with" : "without"} the ledger`, ...lines];
}
