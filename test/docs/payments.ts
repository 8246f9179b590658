// What the page on payments promises.
import { expect, onTestFinished, vi } from "vitest";
import { ledgerSql } from "../../dist/dedupe/sql.js";
import { CARDS } from "../../examples/payments/demo/provider/account.js";
import { localAccount, startProvider } from "../../examples/payments/demo/provider/server.js";
import { centsRefunded, Intents, RefundUnfinished } from "../../examples/payments/src/intents.js";
import { type Cases, database, exampleOf, newDedupe, serve } from "./example.js";
import { SECTIONS } from "./markdown.js";

class InvoiceClosed extends Error {}

const recipe = () => exampleOf(SECTIONS.find(({ id }) => id === "docs/guides/payments.md#the-recipe"));

/** What the page takes for granted, on SQLite and the local provider. */
async function surroundings() {
  const { db, ledger } = await database();
  for (const statement of ledgerSql("sqlite")) db.run(statement);
  db.run("CREATE TABLE payments (intent_id text)");
  const hooks = { isRateLimited: vi.fn(), beforeResponse: vi.fn(), onEvent: vi.fn() };
  const { account, port, approve, endRefund, stop } = await startProvider(hooks);
  onTestFinished(stop);
  const { stripe } = localAccount(port);
  const closed = new Set<string>();
  const rows = (): string[] => db.$client.prepare("SELECT intent_id FROM payments").pluck().all();
  const given = {
    ledger,
    dedupe: newDedupe({ ledger, onEvent() {} }),
    intents: new Intents(stripe),
    centsRefunded,
    RefundUnfinished,
    InvoiceClosed,
    alert: vi.fn(),
    amountDue: vi.fn(async () => 2500),
    hasPayment: async (id: string) => rows().includes(id),
    savePayment(_tx: unknown, { id, metadata }) {
      if (closed.has(metadata.invoiceId)) throw new InvoiceClosed();
      db.$client.prepare("INSERT INTO payments VALUES (?)").run(id);
      return { id, status: "succeeded" };
    },
  };
  const intentOf = (invoiceId: number) =>
    [...account.intents.values()].findLast(({ metadata }) => metadata.invoiceId === `${invoiceId}`);
  return {
    ...hooks,
    given,
    stripe,
    account,
    endRefund,
    closed,
    intentOf,
    approve: (invoiceId: number) => approve(intentOf(invoiceId).client_secret),
    outlastGrace: () => db.run("UPDATE dedupe_steps SET started_at = started_at - 3 * 60 * 1000"),
    /** Money that moved, the invoices that have a row, and how many attempts are open. */
    books: async () => [
      account.movements.map(({ kind, intent }) => `${kind} ${intent.metadata.invoiceId}`).join(", "),
      rows()
        .map((id) => account.find(id).metadata.invoiceId)
        .join(", "),
      (await given.dedupe.unfinished()).length,
    ],
  };
}

/** A function that pays, and gives the status or the error's code. */
function payer(...served: Parameters<typeof serve>) {
  const call = serve(...served);
  return async (invoiceId: number, card: string, key = `form ${invoiceId}`) => {
    const answer = await call(`pay(invoiceId: ${invoiceId}, card: "${card}", key: "${key}") { status }`);
    return answer.status ?? answer;
  };
}

export const payments: Cases = {
  async "docs/guides/payments.md#the-recipe"({ sdl, run }) {
    const { given, account, closed, approve, books } = await surroundings();
    const { pay: resolver } = await run(given);
    const pay = payer(sdl, { pay: resolver }, given.dedupe);
    expect(await pay(1, CARDS.declined)).toBe("requires_payment_method");
    expect(await pay(1, CARDS.needsApproval)).toBe("requires_action");
    await approve(1);

    // "Deploying a change": a new argument with a default strands the attempt, unless it is ignored.
    const deploy = (changed: string) =>
      payer(changed, { pay: resolver }, newDedupe({ ledger: given.ledger, onEvent() {} }));
    const withNote = sdl.replace("key: String!", 'key: String!, note: String = ""');
    expect(await deploy(withNote)(1, CARDS.good, "reloaded")).toBe("ATTEMPT_UNFINISHED");
    expect(await deploy(withNote.replace('["card"]', '["card", "note"]'))(1, CARDS.good)).toBe("succeeded");

    expect([await pay(1, CARDS.good), await pay(1, CARDS.good, "new form")]).toEqual([
      "succeeded",
      "DUPLICATE",
    ]);
    closed.add("2");
    expect([await pay(2, CARDS.good), await pay(2, CARDS.good)]).toEqual(["refunded", "ATTEMPT_UNDONE"]);
    expect(await books()).toEqual(["charge 1, charge 2, refund 2", "1", 0]);

    await pay(3, CARDS.declined);
    given.amountDue.mockResolvedValue(1000);
    expect(await pay(3, CARDS.good)).toBe("canceled");
    closed.add("3").add("4");
    account.refundsStartAs = "pending";
    expect(await pay(3, CARDS.good)).toBe("refunding");
    account.refundsStartAs = "failed";
    expect(await pay(4, CARDS.good)).toBe("refund_failed");
    expect(await books()).toEqual(["charge 1, charge 2, refund 2, charge 3, charge 4", "1", 2]);
  },

  async "docs/guides/payments.md#settling-unfinished-attempts"({ run }) {
    const { given, account, endRefund, approve, intentOf, books, onEvent, isRateLimited, outlastGrace } =
      await surroundings();
    const { pay: resolver, settle, refund } = await recipe().run(given);
    const { onWebhook, finishOld } = await run({ ...given, settle, refund });
    const pay = payer(recipe().sdl, { pay: resolver }, given.dedupe);
    const webhook = () => onWebhook(onEvent.mock.lastCall[0]);
    for (const invoice of [1, 2, 3, 4, 5]) await pay(invoice, CARDS.needsApproval);
    isRateLimited.mockReturnValueOnce(true);
    expect(await pay(6, CARDS.good)).toBe("PROVIDER_UNAVAILABLE");

    await approve(1);
    await webhook();
    await webhook();
    await approve(2);
    await approve(3);
    // The runbook's refund, which fails the first time.
    isRateLimited.mockReturnValueOnce(true);
    const { id, metadata } = intentOf(3);
    await expect(given.dedupe.resume(metadata.attemptId, (info) => refund(info, id))).rejects.toThrow(
      /not made yet/,
    );
    expect(await books()).toEqual(["charge 1, charge 2, charge 3", "1", 5]);

    outlastGrace();
    await given.dedupe.abandon(intentOf(5).metadata.attemptId);
    await finishOld(0);
    expect(await books()).toEqual(["charge 1, charge 2, charge 3, refund 3", "1, 2", 0]);
    expect([await approve(4), await approve(5)]).toEqual([false, true]);
    await webhook();
    await endRefund(account.refunds[0], "failed");
    await webhook();
    expect(given.alert.mock.calls.map(([message]) => message)).toEqual([
      `${intentOf(5).id} was charged, and has no payment.`,
      `${id} was charged, and has no payment.`,
    ]);
  },

  async "docs/guides/payments.md#a-provider-that-charges-in-one-call"({ run }) {
    const { given, stripe, intentOf, books, isRateLimited, beforeResponse, outlastGrace } =
      await surroundings();
    const { dedupe, amountDue } = given;
    const charge = ({ invoiceId, card, cents }, { idempotencyKey }) =>
      stripe.paymentIntents
        .create(
          { amount: cents, currency: "usd", payment_method: card, confirm: true, metadata: { invoiceId } },
          { idempotencyKey },
        )
        .then(({ id, metadata }) => ({ id, metadata }))
        .catch((error) =>
          error.type === "StripeCardError" ? { declined: true } : Promise.reject(new Error("Unknown")),
        );
    const { pay: resolver, finish } = await run({ ...given, provider: { charge } });
    const pay = payer(recipe().sdl.replace(', ignore: ["card"]', ""), { pay: resolver }, dedupe);
    expect([await pay(1, CARDS.declined), await pay(1, CARDS.good)]).toEqual(["declined", "succeeded"]);

    beforeResponse.mockRejectedValue(new Error("Lost"));
    for (const invoice of [2, 3]) expect(await pay(invoice, CARDS.good)).toBe("Unknown");
    beforeResponse.mockReset();
    isRateLimited.mockReturnValueOnce(true);
    expect(await pay(4, CARDS.good)).toBe("Unknown");
    amountDue.mockRejectedValueOnce(new Error("No amount")).mockResolvedValue(9900);
    expect(await pay(5, CARDS.good)).toBe("No amount");
    expect(await books()).toEqual(["charge 1, charge 2, charge 3", "1", 4]);

    outlastGrace();
    const attempts = await dedupe.unfinished();
    const { id, metadata } = intentOf(3);
    await dedupe.resolveStep(attempts[1].id, "charge", { id, metadata });
    for (const attempt of attempts) await finish(attempt.id);
    expect(await books()).toEqual(["charge 1, charge 2, charge 3, charge 4", "1, 2, 3, 4", 0]);
    expect(intentOf(4).amount).toBe(2500);
  },

  async "docs/guides/recipes.md#another-service-without-a-ledger"({ sdl, run }) {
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
