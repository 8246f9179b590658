// The payments example as `npm run example:payments` starts it.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { ROOT } from "../cli/run.js";
import { newDatabase } from "../support/database.js";
import { reservePort } from "../support/ports.js";
import { query } from "../support/postgres.js";
import { startProcess, tempDir } from "../support/processes.js";
import { missing, programPath } from "../support/programs.js";

let built: string;

const start = (file: string, env: Record<string, string>) =>
  startProcess(process.execPath, [join(built, file)], { env });

async function runExample(env: Record<string, string>, file = "demo/start.js") {
  const example = start(file, env);
  return { code: await example.exited, output: example.output() };
}

describe.skipIf(missing("postgres"))("the payments example", { timeout: 180_000 }, () => {
  beforeAll(async () => {
    const folder = tempDir();
    const args = [join(ROOT, "scripts/build-payments-example.js"), folder];
    await promisify(execFile)(process.execPath, args).catch(({ stdout, stderr }) =>
      expect.fail(stdout + stderr),
    );
    built = join(folder, "payments-example/dist");
  });

  function expectWholeTour({ code, output }): void {
    expect(code, output).toBe(0);
    const counts = output.match(/Invoice \d+:.*/g).map((line: string) => line.match(/\d+/g).join(" "));
    // The invoice, and its charges, refunds, payments and receipts.
    const finishedByCustomerOrWebhook = ["1 1 0 1 1", "2 0 0 0 0", "2 1 0 1 1", "3 1 0 1 1", "4 1 1 0 0"];
    expect(counts).toEqual([...finishedByCustomerOrWebhook, "5 1 0 0 0", "5 1 0 1 1", "6 0 0 0 0"]);
    expect(output).toMatch(/a +payment 1.*a +payment 1.*DUPLICATE.*requires_action.*again +payment 2/s);
    expect(output).toMatch(/requires_payment_method.*no response.*before the job +2.*after it +0/s);
    expect(output).toMatch(/a late copy +ATTEMPT_UNDONE/);
    expect(output).not.toMatch(/warn|error/i);
  }

  test("starts a PostgreSQL of its own, and charges each invoice at most once", async () => {
    expectWholeTour(await runExample({ PATH: `${join(programPath("postgres"), "..")}:${process.env.PATH}` }));
  });

  test("leaves nothing behind on the server that DATABASE_URL names", async () => {
    const DATABASE_URL = await newDatabase("postgres");
    expectWholeTour(await runExample({ DATABASE_URL }));
    const leftovers = `SELECT datname FROM pg_database WHERE datname LIKE 'payments_example%'
      UNION SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'dedupe')`;
    expect(await query(DATABASE_URL, leftovers)).toEqual([]);
  });

  test("passes its own test", async () => {
    const { code, output } = await runExample(
      { DATABASE_URL: await newDatabase("postgres") },
      "test/pay.test.js",
    );
    expect(code, output).toBe(0);
    expect(output).toMatch(/pass 3\n.*fail 0\n/);
  });

  test("starts from its settings, and names one that is missing", async () => {
    const env = { DATABASE_URL: await newDatabase("postgres"), STRIPE_SECRET_KEY: "sk_test_unused" };
    expect((await runExample(env, "src/main.js")).output).toContain("Set STRIPE_WEBHOOK_SECRET.");
    const PORT = `${await reservePort()}`;
    const shop = start("src/main.js", { ...env, STRIPE_WEBHOOK_SECRET: "whsec_unused", PORT });
    await shop.ready(() => shop.output().includes(`:${PORT}/graphql`));
    await shop.end("SIGTERM");
    expect(shop.output()).toBe(`The shop is at http://127.0.0.1:${PORT}/graphql\n`);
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
