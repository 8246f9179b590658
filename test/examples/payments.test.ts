// The payments example as `npm run example:payments` starts it, and the rules of its provider.
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DECLINED_CARD, startProvider } from "../../examples/payments/provider.js";
import { ROOT } from "../cli/run.js";
import { newDatabase } from "../support/database.js";
import { query } from "../support/postgres.js";
import { startProcess } from "../support/processes.js";
import { missing, programPath } from "../support/programs.js";
import { until } from "../support/until.js";

async function runExample(env: Record<string, string>) {
  const args = ["--import", "tsx", join(ROOT, "examples/payments/start.ts")];
  const example = startProcess(process.execPath, args, { env });
  return { code: await example.exited, output: example.output() };
}

describe.skipIf(missing("postgres"))("the payments example", { timeout: 180_000 }, () => {
  function expectWholeTour({ code, output }): void {
    expect(code, output).toBe(0);
    const counts = output.match(/Invoice \d+:.*/g).map((line: string) => line.match(/\d+/g).join(" "));
    expect(counts).toEqual(["1 1 1 1", "2 1 1 1", "3 1 0 0", "3 1 1 1", "4 1 1 1", "5 0 0 0"]);
    expect(output).toMatch(/DUPLICATE.*CARD_DECLINED.*no response.*unknown +paid.*unknown +too recent/s);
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

test("the provider keeps a key's first outcome, and refuses other parameters and concurrent use", async () => {
  const beforeCharge = vi.fn();
  const { url, charges, stop } = await startProvider({ beforeCharge });
  onTestFinished(stop);
  async function charge(key: string, card: string): Promise<string> {
    const body = JSON.stringify({ invoiceId: "1", card });
    const response = await fetch(url, { method: "POST", headers: { "idempotency-key": key }, body });
    return `${response.status} ${(await response.json()).id ?? "error"}`;
  }

  const answers = [];
  for (const card of [DECLINED_CARD, DECLINED_CARD, "visa"]) answers.push(await charge("a", card));
  expect(answers).toEqual(["402 ch_1", "402 ch_1", "400 error"]);

  let proceed: () => void;
  beforeCharge.mockImplementationOnce(() => new Promise<void>((resolve) => (proceed = resolve)));
  const first = charge("b", "visa");
  await until(() => proceed);
  expect(await charge("b", "visa")).toBe("409 error");
  proceed();
  expect([await first, await charge("b", "visa"), charges.size]).toEqual(["200 ch_2", "200 ch_2", 2]);
});
