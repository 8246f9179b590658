// Idempotent writes on PostgreSQL, against DBOS and against Prisma with a lock. No HTTP.
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { generatedClient } from "../test/stacks/ledger/prisma-generate.js";
import { startPostgres } from "../test/support/postgres.js";
import { startRedis } from "../test/support/redis.js";
import { forEachName, startContender } from "./contenders.js";
import {
  assertRows,
  CHARGE_ROWS,
  newPaymentsDatabase,
  PAYMENT_MODEL,
  type RowsPerPayment,
  WRITE_ROWS,
} from "./payments-database.js";
import { type Comparison, interleave, type Plan, rateOf } from "./rounds.js";

const SIDES = ["ours", "theirs"] as const;

interface Contender {
  readonly file: string;
  readonly name: string;
  readonly rows: RowsPerPayment;
}

async function compare(
  plan: Plan,
  work: string,
  contenders: Record<(typeof SIDES)[number], Contender>,
  moreArgs: string[] = [],
): Promise<Comparison[]> {
  const [redis, postgres] = [await startRedis(), await startPostgres()];
  const sides = await forEachName(SIDES, async (side) => {
    const { file, name } = contenders[side];
    const url = await newPaymentsDatabase(postgres);
    // Each contender makes one payment as it starts.
    return { url, paid: 1, caller: await startContender(plan, file, name, [redis.url, url, ...moreArgs]) };
  });
  const rates = await interleave(plan, SIDES, async (side) => {
    const turn = await sides[side].caller.ask({ callers: 64, forMs: plan.roundMs });
    sides[side].paid += turn.done;
    return rateOf(turn);
  });
  for (const side of SIDES) await assertRows(sides[side].url, contenders[side].rows, sides[side].paid);
  return [{ work, peer: contenders.theirs.name, unit: "/s", ...rates }];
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
  return compare(plan, "An idempotent write, 64 callers", {
    ours: { file: "ledger", name: "dedupe write", rows: WRITE_ROWS },
    theirs: dbos("DBOS, one step", 1),
  });
}

export function chargeThenWrite(plan: Plan): Promise<Comparison[]> {
  return compare(plan, "A charge step, then that write", {
    ours: { file: "ledger", name: "dedupe charge", rows: CHARGE_ROWS },
    theirs: dbos("DBOS, two steps", 2),
  });
}

export async function prismaWrite(plan: Plan): Promise<Comparison[]> {
  // Prisma generates TypeScript, and the contenders run on plain Node.
  const source = await generatedClient("postgres", PAYMENT_MODEL);
  const outfile = source.replace(/\.ts$/, ".compiled.js");
  await build({
    entryPoints: [source],
    outfile,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
  });
  const file = "stacks/prisma";
  return compare(
    plan,
    "That write through Prisma",
    {
      ours: { file, name: "dedupe on Prisma", rows: WRITE_ROWS },
      theirs: { file, name: "Prisma + redlock + a check", rows: { payments: 1 } },
    },
    [pathToFileURL(outfile).href],
  );
}
