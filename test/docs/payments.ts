// What the page on payments promises.
import pg from "pg";
import PgBoss from "pg-boss";
import { expect, onTestFinished, vi } from "vitest";
import { claimOf, memoryStore } from "../../dist/dedupe/index.js";
import { ledgerSql } from "../../dist/dedupe/sql.js";
import { DECLINED_CARD, startProvider } from "../../examples/payments/provider.js";
import { providerAt } from "../../examples/payments/provider-client.js";
import { newDatabase } from "../support/database.js";
import { type Cases, database, newDedupe, serve } from "./example.js";
import { codeOf, SECTIONS } from "./markdown.js";

const NOT_CONFIRMED = "PROVIDER_UNAVAILABLE";

async function localProvider() {
  const hooks = { beforeCharge: vi.fn(), beforeResponse: vi.fn() };
  const { url, charges, stop } = await startProvider(hooks);
  onTestFinished(stop);
  return { provider: providerAt(url), charges, ...hooks };
}

const payField = (invoiceId: number | string, card: string, key: string): string =>
  `pay(invoiceId: ${invoiceId}, card: "${card}", key: "${key}")`;

export const payments: Cases = {
  async "docs/guides/payments.md#the-recipe"({ sdl, run }) {
    const pool = new pg.Pool({ connectionString: await newDatabase("postgres") });
    onTestFinished(() => pool.end());
    await pool.query("CREATE TABLE payments (id serial, invoice_id text, charge_id text)");
    const db = { executeSql: (text: string, values: unknown[]) => pool.query(text, values) };
    const jobs = await new PgBoss({ db, supervise: false, schedule: false }).start();
    await jobs.createQueue("receipt");
    const { provider, charges, beforeResponse } = await localProvider();
    const { pay, dedupe } = await run({ pool, jobs, provider, store: memoryStore() });
    onTestFinished(() => dedupe.close());
    const call = serve(sdl, { pay }, dedupe);

    expect(await call(payField(7, DECLINED_CARD, "a"))).toBe("The card was declined.");
    beforeResponse.mockRejectedValueOnce(new Error("Lost"));
    const answers = [];
    for (const request of ["visa a", "amex a", "amex b", "visa c", "visa c", "visa d"]) {
      answers.push(await call(payField(7, ...request.split(" "))));
    }
    const whileUnsettled = [NOT_CONFIRMED, "IDEMPOTENCY_KEY_MISMATCH", "ATTEMPT_UNFINISHED"];
    expect(answers).toEqual([...whileUnsettled, "1", "1", "DUPLICATE"]);
    expect([...charges.values()].map(({ card }) => card)).toEqual([DECLINED_CARD, "visa"]);
    expect(await jobs.getQueueSize("receipt")).toBe(1);
  },

  async "docs/guides/payments.md#settling-unfinished-attempts"({ run }) {
    const { db, ledger } = await database();
    for (const statement of ledgerSql("sqlite")) db.run(statement);
    const { provider, charges, beforeCharge, beforeResponse } = await localProvider();
    const dedupe = newDedupe({ ledger, onEvent() {} });
    const paid: string[] = [];
    async function pay(_, { invoiceId, card }, _context, info) {
      await claimOf(info).step("charge", ({ key, signal }) =>
        provider.charge({ invoiceId, card }, { idempotencyKey: key, signal }),
      );
      return ledger.once(info, () => paid.push(invoiceId));
    }
    const [sdl] = codeOf(
      SECTIONS.find(({ id }) => id === "docs/guides/payments.md#the-recipe"),
      "graphql",
    );
    const call = serve(sdl, { pay }, dedupe);
    beforeCharge.mockRejectedValueOnce(new Error("Never arrived"));
    beforeResponse.mockRejectedValueOnce(new Error("Lost"));
    for (const invoice of [1, 2])
      expect(await call(payField(invoice, "visa", `${invoice}`))).toBe(NOT_CONFIRMED);

    const sendPayMutationAs = (_caller, { invoiceId, card, key }) => call(payField(invoiceId, card, key));
    const { settleUnfinished } = await run({ dedupe, provider, sendPayMutationAs });
    await settleUnfinished(0);
    expect([paid, charges.size, (await dedupe.unfinished()).length]).toEqual([["2"], 1, 1]);

    db.run("UPDATE dedupe_steps SET started_at = started_at - 11 * 60 * 1000");
    await settleUnfinished();
    expect(await call(payField(1, "amex", "later"))).toBe("2");
  },

  async "docs/guides/payments.md#without-a-ledger"({ sdl, run }) {
    const send = vi
      .fn(async () => ({ id: "sent" }))
      .mockRejectedValueOnce(Object.assign(new Error("Refused"), { refused: true }))
      .mockRejectedValueOnce(new Error("Timed out"));
    const dedupe = newDedupe();
    const call = serve(sdl, { remind: (await run({ mailer: { send } })).remind }, dedupe);
    const remind = (key: string) => call(`remind(invoiceId: 7, key: "${key}")`);
    const answers = [await remind("a"), await remind("b"), await remind("b"), await remind("c")];
    expect(answers).toEqual(["Refused", "Timed out", "DUPLICATE", "DUPLICATE"]);
    await dedupe.forget("Mutation.remind", { invoiceId: 7 }, { caller: "ada", idempotencyKey: "b" });
    expect([await remind("b"), await remind("b")]).toEqual(["sent", "sent"]);
    const [a, b, ...later] = send.mock.calls.map(([, options]) => options.idempotencyKey);
    expect(a).not.toBe(b);
    expect(later).toEqual([b]);
  },
};
