// npm run bench. The method is in docs/performance.md.
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { killChildren } from "../test/support/processes.js";
import { install } from "../test/support/programs.js";
import { locks, replay } from "./calls.js";
import { chartOf } from "./chart.js";
import { growth } from "./growth.js";
import { largeArguments } from "./large-arguments.js";
import { orders } from "./orders.js";
import type { Comparison, Plan } from "./rounds.js";
import { soak } from "./soak.js";
import { tableOf } from "./table.js";
import { waiters } from "./waiters.js";

const AGAINST_PEERS = {
  locks,
  replay,
  waiters,
  sqlite: (plan: Plan) => orders(plan, "SQLite"),
  postgres: (plan: Plan) => orders(plan, "PostgreSQL"),
};

const PARTS: Record<string, (plan: Plan) => Promise<unknown>> = {
  ...AGAINST_PEERS,
  "sqlite-growth": (plan) => growth(plan, "SQLite"),
  "postgres-growth": (plan) => growth(plan, "PostgreSQL"),
  "large-arguments": largeArguments,
  soak,
};

function positive(text: string): number {
  if (/^\s*[1-9]\d*\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

const command = new Command("npm run bench --")
  .description("Measures the built package against its peers, and checks that the work was done.")
  .addArgument(new Argument("[part...]").choices(Object.keys(PARTS)).default(Object.keys(AGAINST_PEERS)))
  .option("--rounds <count>", "after one to warm up", positive, 9)
  .option("--round-ms <ms>", "each contender's time in a round", positive, 2000)
  .option("--chart <file>", "draw the comparisons into this SVG file")
  .parse();
const options = command.opts<Plan & { chart?: string }>();

install("redis");
install("postgres");
console.log(`Node ${process.version} on ${cpus().length} × ${cpus()[0]?.model}`);

const comparisons: Comparison[] = [];
for (const part of command.processedArgs[0] as string[]) {
  console.log(`\n# ${part}`);
  const found = await PARTS[part]?.(options);
  await killChildren();
  if (Array.isArray(found)) comparisons.push(...found);
}
if (comparisons.length > 0) console.log(`\n${tableOf(comparisons)}`);
if (options.chart) writeFileSync(options.chart, chartOf(comparisons));
