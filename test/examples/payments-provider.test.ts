// The local provider follows Stripe's documented rules, as its real SDK sees them.
import { expect, onTestFinished, test, vi } from "vitest";
import { CARDS } from "../../examples/payments/demo/provider/account.js";
import { localAccount, startProvider } from "../../examples/payments/demo/provider/server.js";
import { until } from "../support/until.js";

const outcomeOf = (request: Promise<{ status: string }>): Promise<string> =>
  request.then(
    ({ status }) => status,
    ({ statusCode, type }) => `${statusCode} ${type}`,
  );

async function start() {
  const hooks = { isRateLimited: vi.fn(), beforeEffect: vi.fn(), afterEffect: vi.fn(), onEvent: vi.fn() };
  const provider = await startProvider(hooks);
  onTestFinished(provider.stop);
  const { stripe } = localAccount(provider.port);
  const charge = (idempotencyKey: string, payment_method = CARDS.good, amount = 100) =>
    outcomeOf(
      stripe.paymentIntents.create(
        { amount, currency: "usd", payment_method, confirm: true },
        { idempotencyKey },
      ),
    );
  const moved = () => provider.account.movements.map(({ kind }) => kind);
  return { ...hooks, provider, stripe, charge, moved };
}

test("a key repeats its first outcome, and refuses other parameters, until it is forgotten", async () => {
  const { provider, charge, moved, afterEffect } = await start();
  expect([await charge("a"), await charge("a"), moved()]).toEqual(["succeeded", "succeeded", ["charge"]]);
  expect(await charge("b", CARDS.declined)).toBe("402 StripeCardError");
  expect(await charge("b")).toBe("400 StripeIdempotencyError");

  afterEffect.mockRejectedValueOnce(new Error("Failed after the charge"));
  expect([await charge("c"), await charge("c")]).toEqual(["500 StripeAPIError", "500 StripeAPIError"]);
  expect(moved()).toHaveLength(2);
  provider.forgetKeys();
  expect([await charge("c"), moved().length]).toEqual(["succeeded", 3]);
});

test("a validation error, a 429 and a 409 are not saved", async () => {
  const { charge, moved, isRateLimited, beforeEffect } = await start();
  expect(await charge("a", CARDS.good, 1)).toBe("400 StripeInvalidRequestError");
  let proceed: () => void;
  beforeEffect.mockImplementationOnce(() => new Promise<void>((resolve) => (proceed = resolve)));
  const first = charge("a");
  await until(() => proceed);
  expect(await charge("a")).toBe("409 StripeAPIError");
  proceed();
  expect(await first).toBe("succeeded");
  isRateLimited.mockReturnValueOnce(true);
  expect([await charge("a"), await charge("a")]).toEqual(["429 StripeRateLimitError", "succeeded"]);
  expect(moved()).toEqual(["charge"]);
});

test("an intent takes cards until one succeeds, and is refunded once", async () => {
  const { provider, stripe, moved, onEvent } = await start();
  const { id, client_secret } = await stripe.paymentIntents.create({ amount: 100, currency: "usd" });
  const confirm = (payment_method: string) =>
    outcomeOf(stripe.paymentIntents.confirm(id, { payment_method }));
  const refund = () => outcomeOf(stripe.refunds.create({ payment_intent: id }));
  const status = () => outcomeOf(stripe.paymentIntents.retrieve(id));
  const refused = "400 StripeInvalidRequestError";

  expect([await confirm("pm_unknown"), await refund()]).toEqual([refused, refused]);
  expect(await confirm(CARDS.declined)).toBe("402 StripeCardError");
  expect(await status()).toBe("requires_payment_method");
  expect(await confirm(CARDS.needsApproval)).toBe("requires_action");
  expect(await provider.approve(client_secret)).toBe(true);
  expect([await confirm(CARDS.good), await outcomeOf(stripe.paymentIntents.cancel(id))]).toEqual([
    refused,
    refused,
  ]);
  expect([await refund(), await refund(), await status()]).toEqual(["succeeded", refused, "succeeded"]);
  expect(moved()).toEqual(["charge", "refund"]);
  expect(onEvent.mock.calls.map(([{ type }]) => type)).toEqual([
    "payment_intent.payment_failed",
    "payment_intent.requires_action",
    "payment_intent.succeeded",
    "charge.refunded",
  ]);
});

test("a refund can be partial or pending, and can fail after it has succeeded", async () => {
  const { provider, stripe, charge, moved, onEvent } = await start();
  await charge("a");
  const [payment_intent] = provider.account.intents.keys();
  const refund = (amount?: number) => outcomeOf(stripe.refunds.create({ payment_intent, amount }));
  const latestCharge = async () =>
    (await stripe.paymentIntents.retrieve(payment_intent, { expand: ["latest_charge"] })).latest_charge;

  expect([await refund(30), await refund(71)]).toEqual(["succeeded", "400 StripeInvalidRequestError"]);
  expect(await latestCharge()).toMatchObject({ amount_refunded: 30, refunded: false });
  provider.account.refundsStartAs = "pending";
  expect([await refund(), moved()]).toEqual(["pending", ["charge", "refund"]]);
  expect(await latestCharge()).toMatchObject({ amount_refunded: 100, refunded: true });

  const [part, rest] = provider.account.refunds;
  await provider.endRefund(rest, "succeeded");
  await provider.endRefund(part, "failed");
  expect(await latestCharge()).toMatchObject({ amount_refunded: 70, refunded: false });
  expect((await stripe.refunds.list({ payment_intent })).data).toMatchObject([
    { amount: 30, status: "failed" },
    { amount: 70, status: "succeeded" },
  ]);
  expect(moved()).toEqual(["charge", "refund", "refund", "failed refund"]);
  expect(onEvent.mock.calls.slice(-2).map(([{ type }]) => type)).toEqual(["refund.updated", "refund.failed"]);
});

test("a cancelled intent can no longer be approved", async () => {
  const { provider, stripe, charge, moved } = await start();
  await charge("a", CARDS.needsApproval);
  const [{ id, client_secret }] = provider.account.intents.values();
  expect(await outcomeOf(stripe.paymentIntents.cancel(id))).toBe("canceled");
  expect([await provider.approve(client_secret), moved()]).toEqual([false, []]);
});
