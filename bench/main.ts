// npm run bench. The method is in docs/contributing/performance.md.
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { resolve } from "node:path";
import { Argument, Command } from "commander";
import { atLeast } from "../test/support/flags.js";
import { killChildren } from "../test/support/processes.js";
import { install } from "../test/support/programs.js";
import { buildBaseline } from "./baseline.js";
import { freshKeys, replay } from "./calls.js";
import { chartOf } from "./chart.js";
import { growth } from "./growth.js";
import { largeArguments } from "./large-arguments.js";
import { distantOrders, orders, pooledOrders } from "./orders.js";
import { overhead } from "./overhead.js";
import { overload } from "./overload.js";
import { chargeThenWrite, ledgerLatency, ledgerWrite, ormWrite } from "./payments.js";
import { besideRedis, storeGrowth, storeSoak } from "./postgres-store.js";
import { Profiler } from "./profile.js";
import type { Comparison, Plan } from "./rounds.js";
import { soak } from "./soak.js";
import { stepsGrowth } from "./steps-growth.js";
import { tableOf } from "./table.js";
import { waiters } from "./waiters.js";

/** A row returns its comparisons, or prints figures of its own. */
type Rows = Record<string, (plan: Plan) => Promise<unknown>>;

const BY_DEFAULT: Rows = {
  "keys-1": (plan) => freshKeys(plan, 1),
  "keys-64": (plan) => freshKeys(plan, 64, { nodeRedis: true }),
  "keys-256": (plan) => freshKeys(plan, 256),
  replay,
  waiters,
  sqlite: (plan) => orders(plan, "SQLite"),
  postgres: (plan) => orders(plan, "PostgreSQL"),
  pgbouncer: pooledOrders,
  "postgres-1ms": distantOrders,
  ledger: ledgerWrite,
  steps: chargeThenWrite,
  prisma: (plan) => ormWrite(plan, "Prisma"),
  kysely: (plan) => ormWrite(plan, "Kysely"),
  knex: (plan) => ormWrite(plan, "Knex"),
  typeorm: (plan) => ormWrite(plan, "TypeORM"),
  "knex-mysql": (plan) => ormWrite(plan, "Knex", "mysql"),
  "prisma-mysql": (plan) => ormWrite(plan, "Prisma", "mysql"),
  store: (plan) => besideRedis(plan, "insert"),
  "store-ledger": (plan) => besideRedis(plan, "ledger"),
  "store-only": (plan) => besideRedis(plan, "store only"),
  overhead,
  latency: ledgerLatency,
};

const ROWS: Rows = {
  ...BY_DEFAULT,
  "sqlite-growth": (plan) => growth(plan, "SQLite"),
  "postgres-growth": (plan) => growth(plan, "PostgreSQL"),
  "steps-growth": stepsGrowth,
  "store-growth": storeGrowth,
  "store-soak": (plan) => storeSoak(plan, soakMs),
  "large-arguments": largeArguments,
  overload,
  soak,
};

/** The rows that can be run against another commit. */
const PAIRED = [
  "keys-1",
  "keys-64",
  "keys-256",
  "replay",
  "sqlite",
  "postgres",
  "ledger",
  "steps",
  "prisma",
  "kysely",
  "knex",
  "typeorm",
  "knex-mysql",
  "prisma-mysql",
];

const command = new Command("npm run bench --")
  .description("Measures the built package against its peers, and checks that the work was done.")
  .addArgument(new Argument("[row...]").choices(Object.keys(ROWS)))
  .option("--rounds <count>", "after one to warm up", atLeast(1), 9)
  .option("--round-ms <ms>", "each contender's time in a round", atLeast(1), 1500)
  .option("--warm-up-ms <ms>", "each side's time to warm up through an ORM", atLeast(0), 10_000)
  .option(
    "--starts <count>",
    "new processes for each side of a row through an ORM, each with its rounds",
    atLeast(1),
    1,
  )
  .option("--soak-ms <ms>", "the length of store-soak", atLeast(10), 300_000)
  .option("--against <commit>", "compare with that commit of this package, in place of the peers")
  .option("--chart <file>", "draw the comparisons into this SVG file")
  .option(
    "--profile",
    "save our contender's CPU profile as <row>.cpuprofile, and print its top; this slows it",
  )
  .parse();
const { against, chart, profile, soakMs, ...timing } = command.opts<
  Omit<Plan, "profiler" | "baseline"> & { against?: string; chart?: string; profile?: true; soakMs: number }
>();

const named = command.processedArgs[0] as string[];
const rows = named.length > 0 ? named : against ? PAIRED : Object.keys(BY_DEFAULT);
if (against && !rows.every((row) => PAIRED.includes(row)))
  command.error(`--against takes only these rows: ${PAIRED.join(", ")}`);
const baseline = against ? buildBaseline(against) : undefined;

install("redis");
install("postgres");
install("pgbouncer");
if (rows.some((row) => row === "latency" || row.endsWith("-mysql"))) install("mysql");
console.log(`Node ${process.version} on ${cpus().length} × ${cpus()[0]?.model}`);

const comparisons: Comparison[] = [];
for (const row of rows) {
  console.log(`\n# ${row}`);
  const profiler = new Profiler(profile && resolve(`${row}.cpuprofile`));
  try {
    const found = await ROWS[row]?.({ ...timing, profiler, baseline });
    await profiler.save();
    if (Array.isArray(found)) comparisons.push(...found);
  } catch (error) {
    // The other rows' figures took minutes, and still stand.
    console.error(`The row ${row} failed, and is left out:`, error);
    process.exitCode = 1;
  }
  await killChildren();
}
if (comparisons.length > 0) console.log(`\n${tableOf(comparisons)}`);
if (chart) writeFileSync(chart, chartOf(comparisons));
