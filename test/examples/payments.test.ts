// The payments example as `npm run example:payments` starts it.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../cli/run.js";
import { newDatabase } from "../support/database.js";
import { query } from "../support/postgres.js";
import { startProcess } from "../support/processes.js";
import { missing, programPath } from "../support/programs.js";

async function runExample(env: Record<string, string>) {
  const args = ["--import", "tsx", join(ROOT, "examples/payments/start.ts")];
  const example = startProcess(process.execPath, args, { env });
  return { code: await example.exited, output: example.output() };
}

describe.skipIf(missing("postgres"))("the payments example", { timeout: 180_000 }, () => {
  function expectWholeTour({ code, output }): void {
    expect(code, output).toBe(0);
    const counts = output.match(/Invoice \d+:.*/g).map((line: string) => line.match(/\d+/g).join(" "));
    // The invoice, and its charges, refunds, payments and receipt jobs.
    const finishedByCustomerOrWebhook = ["1 1 0 1 1", "2 0 0 0 0", "2 1 0 1 1", "3 1 0 1 1", "4 1 1 0 0"];
    expect(counts).toEqual([...finishedByCustomerOrWebhook, "5 1 0 0 0", "5 1 0 1 1", "6 0 0 0 0"]);
    expect(output).toMatch(/a +payment 1.*a +payment 1.*DUPLICATE.*requires_action.*again +payment 2/s);
    expect(output).toMatch(/requires_payment_method.*no response.*before the job +2.*after it +0/s);
    expect(output).toContain("receipt sent for invoice");
  }

  test("starts a PostgreSQL of its own, and charges each invoice at most once", async () => {
    expectWholeTour(await runExample({ PATH: `${join(programPath("postgres"), "..")}:${process.env.PATH}` }));
  });

  test("leaves nothing behind on the server that DATABASE_URL names", async () => {
    const DATABASE_URL = await newDatabase("postgres");
    expectWholeTour(await runExample({ DATABASE_URL }));
    const leftovers = `SELECT datname FROM pg_database WHERE datname LIKE 'payments_example%'
      UNION SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'pgboss')`;
    expect(await query(DATABASE_URL, leftovers)).toEqual([]);
  });

  test("names the cause when DATABASE_URL is of no use", async () => {
    const absent = `${await newDatabase("postgres")}_absent`;
    expect(await Promise.all(["app.db", absent].map((DATABASE_URL) => runExample({ DATABASE_URL })))).toEqual(
      [
        { code: 1, output: expect.stringMatching(/^DATABASE_URL must start with postgres:/) },
        { code: 1, output: expect.stringMatching(/^Cannot create .* DATABASE_URL: .* does not exist\n$/) },
      ],
    );
  });
});
