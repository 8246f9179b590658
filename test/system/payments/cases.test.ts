// Payments that do not end inside one call, on the example's shop, through Stripe's SDK and signed webhooks.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { graphql } from "graphql";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { claimOf, memoryStore } from "../../../dist/dedupe/index.js";
import { CARDS, type ProviderEvent, type Refund } from "../../../examples/payments/demo/provider/account.js";
import { localAccount, sendWebhook, startProvider } from "../../../examples/payments/demo/provider/server.js";
import { InvoiceClosed } from "../../../examples/payments/src/payments.js";
import { newDatabase } from "../../support/database.js";
import { LOOPBACK } from "../../support/ports.js";
import { missing } from "../../support/programs.js";
import { outlastGrace, readBooks } from "./books.js";
import { acceptCredit, CREDIT } from "./credit.js";
import { createTables } from "./invoices.js";
import { createShop, PAY } from "./shop.js";

const PAID = { moved: ["charge"], payments: 1, open: 0 };
const UNRECORDED = { moved: ["charge"], payments: 0, open: 1 };
const REFUNDED = { moved: ["charge", "refund"], payments: 0, open: 0 };
const UNTOUCHED = { moved: [], payments: 0, open: 0 };

const fail = (): never => {
  throw new Error("A fault of the test's");
};

async function openShop() {
  const databaseUrl = await newDatabase("postgres");
  const pool = new pg.Pool({ connectionString: databaseUrl });
  await createTables(pool);
  const hooks = {
    isRateLimited: vi.fn(),
    beforeEffect: vi.fn(),
    afterEffect: vi.fn(),
    onEvent: vi.fn(),
    beforeResponse: vi.fn(),
  };
  const provider = await startProvider(hooks);
  const alert = vi.fn();
  const account = localAccount(provider.port);
  const shop = createShop({ pool, ...account, store: memoryStore(), alert, onEvent() {} });
  const server = createServer(async (request, response) =>
    response.writeHead(await shop.receiveWebhook(request)).end(),
  );
  await once(server.listen(0, LOOPBACK), "listening");
  onTestFinished(async () => {
    server.close().closeAllConnections();
    provider.stop();
    await shop.dedupe.close();
    await pool.end();
  });
  await shop.invoices.add(["7"]);

  const events = (): ProviderEvent[] => hooks.onEvent.mock.calls.map(([event]) => event);
  const succeeded = () => events().findLast(({ type }) => type === "payment_intent.succeeded");
  const helpers = {
    ...shop,
    ...hooks,
    shop,
    provider,
    alert,
    /** Each alert's cause, or else its message. */
    alerts: () => alert.mock.calls.map(([message, cause]) => cause?.message ?? message),
    events,
    outlastGrace: () => outlastGrace(databaseUrl),
    /** The payment's id, or else its status, or the error's code. */
    async pay(card: string, key = "form", invoiceId = "7"): Promise<string> {
      const request = { source: PAY, variableValues: { invoiceId, card, key } };
      const { data, errors } = await graphql({
        ...request,
        schema: shop.schema,
        contextValue: { customer: "ada" },
      });
      return errors ? (errors[0].extensions.code ?? errors[0].message) : (data.pay.id ?? data.pay.status);
    },
    approve: () => provider.approve([...provider.account.intents.values()].at(-1).client_secret),
    webhook: (event = succeeded(), secret?: string) =>
      sendWebhook((server.address() as AddressInfo).port, event, secret),
    /** Runs `action` in the hook, for the next request of this kind. */
    next(hook: keyof typeof hooks, operation: string, action: () => unknown): void {
      hooks[hook].mockImplementation((request) => {
        if (request.operation !== operation) return undefined;
        hooks[hook].mockImplementation(() => {});
        return action();
      });
    },
    async state(invoiceId = "7") {
      const { movements, payments, receipts } = (await readBooks(databaseUrl, provider))(invoiceId);
      expect(receipts).toBe(payments.length);
      const open = (await shop.dedupe.unfinished({ limit: 1000 })).length;
      return { moved: movements.map(({ kind }) => kind), payments: payments.length, open };
    },
    /** A payment whose invoice gets a new amount as it is charged, and so is refunded. */
    refundedPayment(refundStatus: Refund["status"] = "succeeded"): Promise<string> {
      provider.account.refundsStartAs = refundStatus;
      helpers.next("beforeEffect", "confirm", () => shop.invoices.setAmount("7", 1000));
      return helpers.pay(CARDS.good);
    },
    /** Ends the last refund, and gives the answer to its webhook. */
    async endRefund(status: "succeeded" | "failed"): Promise<number> {
      await provider.endRefund(provider.account.refunds.at(-1), status);
      return helpers.webhook(events().at(-1));
    },
  };
  return helpers;
}

describe.skipIf(missing("postgres"))("on the payments example", () => {
  describe("a charge that needs approval", () => {
    test("stays listed until the webhook writes its row, which the customer's retry replays", async () => {
      const { pay, approve, webhook, state, events, alert } = await openShop();
      expect(await pay(CARDS.needsApproval)).toBe("requires_action");
      expect(await state()).toEqual({ moved: [], payments: 0, open: 1 });
      await approve();
      // Out of order, and each twice.
      for (const event of [...events().toReversed(), ...events()]) expect(await webhook(event)).toBe(200);
      expect(await state()).toEqual(PAID);
      expect([await pay(CARDS.needsApproval), await pay(CARDS.good, "new form")]).toEqual(["1", "DUPLICATE"]);
      expect([await state(), alert.mock.calls]).toEqual([PAID, []]);
    });

    test("is finished by the customer's return if no webhook comes", async () => {
      const { pay, approve, state } = await openShop();
      await pay(CARDS.needsApproval);
      await approve();
      expect([await pay(CARDS.needsApproval, "reloaded"), await state()]).toEqual(["1", PAID]);
    });

    test("is not frozen at that status by a resolver that throws", async () => {
      const { pay, approve, payments, state } = await openShop();
      const recipe = payments.pay.bind(payments);
      payments.pay = async (args, info) => {
        const payment = await recipe(args, info);
        if (payment.status === "requires_action") throw new Error("Please approve.");
        return payment;
      };
      expect(await pay(CARDS.needsApproval)).toBe("Please approve.");
      await approve();
      expect([await pay(CARDS.needsApproval), await state()]).toEqual(["1", PAID]);
    });

    test("is cancelled by the job, so that a late approval cannot charge beside the next payment", async () => {
      const { pay, approve, payments, state } = await openShop();
      await pay(CARDS.needsApproval);
      await payments.finishOld();
      expect((await state()).open).toBe(1);
      await payments.finishOld(0);
      expect([await approve(), await state()]).toEqual([false, UNTOUCHED]);
      expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
    });
  });

  describe("a webhook", () => {
    test("ends the attempt after a timeout, so that the retry writes no second row", async () => {
      const { pay, next, webhook, state } = await openShop();
      // The SDK sends a request once more if its connection is cut.
      next("beforeResponse", "confirm", () => {
        next("beforeResponse", "confirm", fail);
        fail();
      });
      expect([await pay(CARDS.good), await state()]).toEqual(["PROVIDER_UNAVAILABLE", UNRECORDED]);
      expect([await webhook(), await state()]).toEqual([200, PAID]);
      expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
    });

    test("that comes before the provider's response gives the customer its row", async () => {
      const { pay, onEvent, webhook, state } = await openShop();
      onEvent.mockImplementation(async (event) => [await webhook(event), await state()]);
      expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
      expect(await onEvent.mock.results[0].value).toEqual([200, PAID]);
    });

    test("is refused with a wrong signature, and asked for again after a failure", async () => {
      const { pay, approve, webhook, next, state } = await openShop();
      await pay(CARDS.needsApproval);
      await approve();
      expect(await webhook(undefined, "whsec_other")).toBe(400);
      next("isRateLimited", "retrieve", () => true);
      expect([await webhook(), await state()]).toEqual([500, UNRECORDED]);
      expect([await webhook(), await state()]).toEqual([200, PAID]);
    });

    test("alerts if someone abandoned the attempt without cancelling its intent", async () => {
      const { pay, approve, webhook, dedupe, outlastGrace, alert } = await openShop();
      await pay(CARDS.needsApproval);
      await outlastGrace();
      expect(await dedupe.abandon((await dedupe.unfinished())[0].id)).toBe(true);
      await approve();
      expect(await webhook()).toBe(200);
      expect(alert.mock.calls).toEqual([[expect.stringMatching(/^pi_\w+ was charged, and has no payment/)]]);
    });
  });

  describe("a refund", () => {
    test("whose request fails is said to be under way, and lets no retry commit on the charge", async () => {
      const { pay, next, invoices, webhook, state, alert } = await openShop();
      next("beforeEffect", "confirm", () => invoices.setWithdrawn("7", true));
      next("afterEffect", "refund", fail);
      expect(await pay(CARDS.good)).toBe("refunding");
      await invoices.setWithdrawn("7", false);
      expect([await pay(CARDS.good), await state()]).toEqual([
        "ATTEMPT_UNFINISHED",
        { ...REFUNDED, open: 1 },
      ]);
      expect([await webhook(), await webhook(), await state()]).toEqual([200, 200, REFUNDED]);
      expect(await pay(CARDS.good, "new form")).toBe("1");
      expect(await state()).toEqual({ ...PAID, moved: ["charge", "refund", "charge"] });
      expect(alert.mock.calls).toEqual([]);
    });

    test("is the only one under its key, however often savePayment would refuse", async () => {
      const { pay, invoices, state } = await openShop();
      const savePayment = vi.spyOn(invoices, "savePayment").mockRejectedValue(new InvoiceClosed());
      const answers = [await pay(CARDS.good), await pay(CARDS.good), await pay(CARDS.good)];
      expect([answers, await state()]).toEqual([["refunded", "ATTEMPT_UNDONE", "ATTEMPT_UNDONE"], REFUNDED]);

      savePayment.mockRestore();
      expect([await pay(CARDS.good), await state()]).toEqual(["ATTEMPT_UNDONE", REFUNDED]);
      expect([await pay(CARDS.good, "new form"), await pay(CARDS.good)]).toEqual(["1", "ATTEMPT_UNDONE"]);
    });

    test("that is pending keeps the attempt open until its webhook comes", async () => {
      const { pay, refundedPayment, endRefund, payments, provider, state, alerts } = await openShop();
      expect(await refundedPayment("pending")).toBe("refunding");
      provider.forgetKeys();
      await payments.finishOld(0);
      expect([await pay(CARDS.good, "new form"), await state()]).toEqual(["ATTEMPT_UNFINISHED", UNRECORDED]);
      expect([await endRefund("succeeded"), await state()]).toEqual([200, REFUNDED]);
      expect([provider.account.refunds.length, alerts()]).toEqual([1, ["The refund is not made yet."]]);
    });

    test("that fails at once is reported, and left to an operator", async () => {
      const { refundedPayment, payments, provider, dedupe, state, alerts } = await openShop();
      expect(await refundedPayment("failed")).toBe("refund_failed");
      provider.forgetKeys();
      await payments.finishOld(0);
      expect([await state(), provider.account.refunds.length]).toEqual([UNRECORDED, 1]);
      expect(alerts()).toEqual(["The refund has failed."]);
      // The runbook's way, once the money has gone back by other means.
      await dedupe.resume((await dedupe.unfinished())[0].id, (info) => claimOf(info).undo(() => {}));
      expect((await state()).open).toBe(0);
    });

    test.for([
      ["pending", 500, UNRECORDED, /has failed/],
      ["succeeded", 200, { ...REFUNDED, moved: ["charge", "refund", "failed refund"] }, /has no payment/],
    ] as const)("that fails after it was %s raises an alert", async ([status, answer, expected, message]) => {
      const { refundedPayment, endRefund, payments, state, alerts } = await openShop();
      await refundedPayment(status);
      expect([await endRefund("failed"), await state()]).toEqual([answer, expected]);
      await payments.finishOld(0);
      expect(alerts()).toEqual([expect.stringMatching(message)]);
    });

    test("of a part, made in the dashboard, is completed, and pays no invoice", async () => {
      const { pay, approve, provider, state } = await openShop();
      await pay(CARDS.needsApproval);
      await approve();
      provider.account.refund([...provider.account.intents.keys()][0], 700);
      expect(await pay(CARDS.needsApproval)).toBe("refunded");
      expect(await state()).toEqual({ ...REFUNDED, moved: ["charge", "refund", "refund"] });
      expect(provider.account.movements.map(({ cents }) => cents)).toEqual([2500, 700, 1800]);
    });

    test("by an operator stops a retry that has already seen the charge succeed", async () => {
      const { pay, approve, next, dedupe, payments, state } = await openShop();
      await pay(CARDS.needsApproval);
      await approve();
      const [{ attemptId }] = await dedupe.inspect("Mutation.pay", { invoiceId: "7" }, { caller: "ada" });
      let retry: Promise<string>;
      const answerRetry = await new Promise<() => void>((held) => {
        // Its first read is for the amount, and its second follows the refused confirmation.
        next("beforeResponse", "confirm", () =>
          next("beforeResponse", "retrieve", () => new Promise<void>(held)),
        );
        retry = pay(CARDS.needsApproval);
      });
      next("afterEffect", "refund", () => {
        answerRetry();
        return retry;
      });
      expect(await payments.finish(attemptId, "refund")).toBe(true);
      expect([await retry, await state()]).toEqual(["ATTEMPT_UNFINISHED", REFUNDED]);
    });

    test("that met a saved 500 is made by the job, once the provider has forgotten the key", async () => {
      const { pay, approve, next, invoices, webhook, payments, provider, state, alert } = await openShop();
      await pay(CARDS.needsApproval);
      await invoices.setWithdrawn("7", true);
      await approve();
      next("beforeEffect", "refund", fail);
      expect(await webhook()).toBe(500);
      await payments.finishOld(0);
      expect([await state(), alert.mock.calls.length]).toEqual([UNRECORDED, 1]);
      provider.forgetKeys();
      await payments.finishOld(0);
      expect(await state()).toEqual(REFUNDED);
    });
  });

  describe("an amount that is no longer due", () => {
    test("is not confirmed with the next card", async () => {
      const { pay, invoices, provider, state } = await openShop();
      await invoices.setAmount("7", 1800);
      await pay(CARDS.declined);
      await invoices.setAmount("7", 1000);
      expect([await pay(CARDS.good), await state()]).toEqual(["canceled", UNTOUCHED]);
      expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
      expect(provider.account.movements[0].cents).toBe(1000);
    });

    test("is not confirmed if the invoice is withdrawn while its intent is made", async () => {
      const { pay, next, invoices, state } = await openShop();
      next("afterEffect", "create", () => invoices.setWithdrawn("7", true));
      expect([await pay(CARDS.good), await state()]).toEqual(["canceled", UNTOUCHED]);
      expect(await pay(CARDS.good)).toBe("INVOICE_CLOSED");
    });

    test("changes nothing for a payment that is made", async () => {
      const { pay, invoices, state } = await openShop();
      await pay(CARDS.needsApproval, "first form");
      await pay(CARDS.good);
      await invoices.setAmount("7", 1000);
      // Only the ledger knows the first form's key, so its repeat runs the resolver.
      expect([await pay(CARDS.good, "first form"), await state()]).toEqual(["1", PAID]);
    });
  });

  describe("a retry that takes another branch", () => {
    test("cannot commit past the charge that it skipped, and the job records that", async () => {
      const { pay, approve, shop, payments, state } = await openShop();
      acceptCredit(shop);
      await pay(CARDS.needsApproval);
      await approve();
      expect([await pay(CREDIT), await state()]).toEqual(["ATTEMPT_UNFINISHED", UNRECORDED]);
      await payments.finishOld(0);
      expect([await pay(CREDIT), await state()]).toEqual(["1", PAID]);
    });

    test("cannot commit after a deploy has renamed the step, so both charges stay listed", async () => {
      const { pay, approve, payments, intents, invoices, ledger, dedupe, state, alert } = await openShop();
      await pay(CARDS.needsApproval);
      await approve();
      payments.pay = async ({ invoiceId, card }, info) => {
        const id = await claimOf(info).step("renamed", ({ key }) => intents.create(2500, { invoiceId }, key));
        const intent = await intents.confirm(id, card);
        return ledger.once(info, (tx) => invoices.savePayment(tx, intent));
      };
      expect(await pay(CARDS.good)).toBe("ATTEMPT_UNFINISHED");
      await payments.finishOld(0);
      expect(await state()).toEqual({ ...UNRECORDED, moved: ["charge", "charge"] });
      expect((await dedupe.unfinished())[0].steps.map(({ name }) => name)).toEqual(["intent", "renamed"]);
      expect(alert.mock.calls[0][1].message).toMatch(/"renamed" is not known here/);
    });
  });

  describe("the invoice is not locked", () => {
    test.for(["pm_not_a_token", CARDS.declined])("by the card %s", async (card) => {
      const { pay, state, provider } = await openShop();
      expect([await pay(card), await pay(CARDS.good)]).toEqual(["requires_payment_method", "1"]);
      expect([await state(), provider.account.intents.size]).toEqual([PAID, 1]);
    });

    test.for([
      ["beforeEffect", "confirm"],
      ["afterEffect", "confirm"],
      ["isRateLimited", "confirm"],
      ["isRateLimited", "create"],
    ] as const)("by a failure (%s of %s), and a reload that makes a new token", async ([hook, operation]) => {
      const { pay, next, state } = await openShop();
      next(hook, operation, hook === "isRateLimited" ? () => true : fail);
      expect(await pay(`${CARDS.good}_1`)).toBe("PROVIDER_UNAVAILABLE");
      expect([await pay(`${CARDS.good}_2`, "reloaded"), await state()]).toEqual(["1", PAID]);
    });

    test("by a 500 that is saved under the step's key", async () => {
      const { pay, next, state } = await openShop();
      next("afterEffect", "create", fail);
      expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
    });
  });

  test("a try that stores its intent just as the job abandons the attempt charges nothing", async () => {
    const { pay, next, dedupe, payments, outlastGrace, state } = await openShop();
    let slowTry: Promise<string>;
    const answerSlowTry = await new Promise<() => void>((held) => {
      next("beforeResponse", "create", () => new Promise<void>(held));
      slowTry = pay(CARDS.needsApproval);
    });
    await outlastGrace();
    const { abandon } = dedupe;
    dedupe.abandon = async (id) => {
      answerSlowTry();
      await slowTry;
      return abandon(id);
    };
    await payments.finishOld(0);
    expect([await slowTry, await state()]).toEqual(["canceled", UNTOUCHED]);
    expect([await pay(CARDS.good), await state()]).toEqual(["1", PAID]);
  });

  test("the job gets past 100 attempts that it cannot settle", async () => {
    const { pay, approve, invoices, payments, isRateLimited, state, alert } = await openShop();
    const stuck = Array.from({ length: 100 }, (_, index) => `stuck ${index}`);
    await invoices.add(stuck);
    for (const invoiceId of stuck) await pay(CARDS.needsApproval, invoiceId, invoiceId);
    await pay(CARDS.needsApproval);
    await approve();
    isRateLimited.mockImplementation(({ metadata }) => stuck.includes(metadata.invoiceId));
    await payments.finishOld(0);
    expect([await state(), alert.mock.calls.length]).toEqual([{ ...PAID, open: 100 }, 100]);
  });
});
