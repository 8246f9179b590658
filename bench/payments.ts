// Idempotent writes with no HTTP: against DBOS, against an ORM with a lock, and against a transaction with no guard.
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import type { Library } from "../test/stacks/bench/orms.js";
import { generatedClient } from "../test/stacks/ledger/prisma-generate.js";
import { newSqlitePath } from "../test/support/database.js";
import { startMysql } from "../test/support/mysql.js";
import { startPostgres } from "../test/support/postgres.js";
import { startRedis } from "../test/support/redis.js";
import { forEachName, SIDES, type Side, startContender, withBaseline } from "./contenders.js";
import {
  assertRows,
  CHARGE_ROWS,
  createTables,
  PAYMENT_MODEL,
  type RowsPerPayment,
  WRITE_ROWS,
} from "./payments-database.js";
import { type Comparison, interleave, median, type Plan, rateOf, type Samples } from "./rounds.js";
import { markdownTable } from "./table.js";

interface Contender {
  readonly file: string;
  readonly name: string;
  readonly rows: RowsPerPayment;
  readonly args?: readonly string[];
}

interface Race {
  readonly redisUrl: string;
  newDatabase(): Promise<string>;
  readonly callers: number;
  readonly warmUpMs: number;
}

/** Each side's rates. Also gives the peak memory of its process, in MB. */
async function race(
  plan: Plan,
  contenders: Record<Side, Contender>,
  { redisUrl, newDatabase, callers, warmUpMs }: Race,
): Promise<Samples<Side> & { megabytes: Record<Side, number> }> {
  const megabytes = { ours: 0, theirs: 0 };
  const sides = await forEachName(SIDES, async (side) => {
    const { file, name, args = [] } = contenders[side];
    const url = await createTables(await newDatabase());
    // Two builds of this library must not meet each other's keys.
    const redis = `${redisUrl}/${SIDES.indexOf(side)}`;
    const caller = await startContender(
      plan,
      file,
      name,
      [redis, url, ...args],
      side === "theirs" ? plan.baseline : undefined,
    );
    // Each contender makes one payment as it starts.
    return { url, caller, paid: 1 + (await caller.ask({ callers, forMs: warmUpMs })).done };
  });
  const rates = await interleave(plan, SIDES, async (side) => {
    const turn = await sides[side].caller.ask({ callers, forMs: plan.roundMs });
    sides[side].paid += turn.done;
    megabytes[side] = turn.peakMegabytes;
    return rateOf(turn);
  });
  await plan.profiler.save();
  for (const side of SIDES) {
    await sides[side].caller.child.end("SIGKILL");
    await assertRows(sides[side].url, contenders[side].rows, sides[side].paid);
  }
  return { ...rates, megabytes };
}

interface Method {
  readonly warmUpMs?: number;
  readonly starts?: number;
  startDatabase?(): Promise<{ createDatabase(): Promise<string> }>;
}

async function compare(
  plan: Plan,
  work: string,
  ours: Contender,
  theirs: Contender,
  { warmUpMs = 0, starts = 1, startDatabase = startPostgres }: Method = {},
): Promise<Comparison[]> {
  const [redis, database] = [await startRedis(), await startDatabase()];
  const setting = {
    redisUrl: redis.url,
    newDatabase: () => database.createDatabase(),
    callers: 64,
    warmUpMs,
  };
  const contenders = { ours, theirs: plan.baseline ? ours : theirs };
  const found = await race(plan, contenders, setting);
  for (let start = 1; start < starts; start++) {
    await redis.flush();
    const more = await race(plan, contenders, setting);
    for (const side of SIDES) found[side].push(...more[side]);
  }
  return [withBaseline(plan, { work, peer: theirs.name, unit: "/s", ...found })];
}

function dbos(name: string, steps: number): Contender {
  const rows = {
    payments: 1,
    "dbos.workflow_status where status = 'SUCCESS'": 1,
    "dbos.operation_outputs": steps,
  };
  return { file: "stacks/dbos", name, rows };
}

export function ledgerWrite(plan: Plan): Promise<Comparison[]> {
  const ours = { file: "ledger", name: "dedupe write", rows: WRITE_ROWS };
  return compare(plan, "An idempotent write, 64 callers", ours, dbos("DBOS, one step", 1));
}

export function chargeThenWrite(plan: Plan): Promise<Comparison[]> {
  const ours = { file: "ledger", name: "dedupe charge", rows: CHARGE_ROWS };
  return compare(plan, "A charge step, then that write", ours, dbos("DBOS, two steps", 2));
}

/** Prisma generates TypeScript, and the contenders run on plain Node. */
async function compiledPrisma(dialect: "postgres" | "mysql"): Promise<string> {
  const source = await generatedClient(dialect, PAYMENT_MODEL);
  const outfile = source.replace(/\.ts$/, ".compiled.js");
  await build({
    entryPoints: [source],
    outfile,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
  });
  return pathToFileURL(outfile).href;
}

async function through(
  library: Library,
  dialect: "postgres" | "mysql",
): Promise<(name: string) => Contender> {
  const args = library === "Prisma" ? [library, await compiledPrisma(dialect)] : [library];
  return (name) => ({
    file: "stacks/orms",
    name,
    args,
    rows: name.startsWith("dedupe") ? WRITE_ROWS : { payments: 1 },
  });
}

/** Each commit waits for the disk, as on PostgreSQL. */
const startDurableMysql = () =>
  startMysql({ args: ["--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=fsync"] });

export async function ormWrite(
  plan: Plan,
  library: Library,
  dialect: "postgres" | "mysql" = "postgres",
): Promise<Comparison[]> {
  const contender = await through(library, dialect);
  // Shorter turns for the quicker ORMs keep the whole run short.
  const roundMs = library === "Prisma" ? plan.roundMs : plan.roundMs / 2;
  const sides = [contender("dedupe on Redis"), contender("redlock + a check")] as const;
  const [where, startDatabase] = dialect === "mysql" ? [" on MySQL", startDurableMysql] : ["", startPostgres];
  return compare({ ...plan, roundMs }, `That write through ${library}${where}`, ...sides, {
    warmUpMs: plan.warmUpMs,
    starts: plan.starts,
    startDatabase,
  });
}

const LEDGERS = [
  ["pg", "PostgreSQL"],
  ["Prisma", "PostgreSQL"],
  ["Kysely", "PostgreSQL"],
  ["Knex", "PostgreSQL"],
  ["TypeORM", "PostgreSQL"],
  ["Prisma", "MySQL"],
  ["Knex", "MySQL"],
  ["Drizzle", "SQLite"],
] as const;

/** What each kind of ledger adds to one caller's transaction. The store is in memory, so no Redis is used. */
export async function ledgerLatency(plan: Plan): Promise<void> {
  const servers = {
    PostgreSQL: await startPostgres(),
    MySQL: await startMysql(),
    SQLite: { createDatabase: async () => newSqlitePath() },
  };
  const shortTurns = { ...plan, baseline: undefined, roundMs: plan.roundMs / 8 };
  const shown = (values: number[]): string => `${median(values).toFixed(2)} ms`;
  const lines: string[][] = [];
  for (const [library, database] of LEDGERS) {
    const contender = await through(library, database === "MySQL" ? "mysql" : "postgres");
    const { ours, theirs } = await race(
      shortTurns,
      { ours: contender("dedupe in memory"), theirs: contender("unguarded") },
      {
        redisUrl: "",
        newDatabase: () => servers[database].createDatabase(),
        callers: 1,
        warmUpMs: plan.warmUpMs / 10,
      },
    );
    const unguarded = theirs.map((rate) => 1000 / rate);
    const added = ours.map((rate, round) => 1000 / rate - (unguarded[round] as number));
    lines.push([`${library} on ${database}`, shown(unguarded), shown(added)]);
  }
  console.log(markdownTable(["Ledger", "Your own transaction", "Added"], 1, lines));
}
