// The payments example's mutation, on real server processes that are killed or paused at each of its boundaries.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { memoryStore } from "../../../dist/dedupe/index.js";
import { settle } from "../../../examples/payments/operator.js";
import { DECLINED_CARD, type LocalProvider, startProvider } from "../../../examples/payments/provider.js";
import { providerAt } from "../../../examples/payments/provider-client.js";
import { createShop, createTables } from "../../../examples/payments/shop.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { type RedisServer, startRedis } from "../../support/redis.js";
import { until } from "../../support/until.js";
import { readBooks } from "./books.js";
import { type Outcome, type Payment, type PaymentServer, pay, startPaymentServer } from "./server.js";

const CARD = "tok_visa";
const IN_THE_PROVIDER = "in the provider";

describe.skipIf(missing("redis", "postgres"))("a payment", { timeout: 180_000 }, () => {
  let databaseUrl: string;
  let pool: pg.Pool;
  let redis: RedisServer;
  let provider: LocalProvider;
  let env: Record<string, string>;
  let survivor: PaymentServer;
  const boundaries: Record<string, string[]> = {};
  /** By invoice: lets a request that the provider is sitting on go ahead. */
  const stalled = new Map<string, () => void>();

  beforeAll(async () => {
    [databaseUrl, redis] = await Promise.all([newDatabase("postgres"), startRedis()]);
    pool = new pg.Pool({ connectionString: databaseUrl });
    await createTables(pool);
    provider = await startProvider({
      beforeCharge: ({ invoiceId }) =>
        invoiceId.endsWith(IN_THE_PROVIDER) &&
        !stalled.has(invoiceId) &&
        new Promise<void>((resolve) => stalled.set(invoiceId, resolve)),
    });
    // A call that is held inside a transaction keeps its connection.
    const shop = { DATABASE_URL: databaseUrl, PROVIDER_URL: provider.url, POOL_SIZE: "70", HOLDS: "on" };
    env = { ...redis.env, ...shop, LEASE_MS: "2000" };
    survivor = await startPaymentServer(env);
    await retry({ invoiceId: "warm-up", card: CARD, key: "warm-up" });
    for (const card of [CARD, DECLINED_CARD]) {
      boundaries[card] = (
        await pay(survivor.url, { invoiceId: card, card, key: card, holdAt: -1 })
      ).boundaries;
    }
  });

  afterAll(async () => {
    provider?.stop();
    await pool?.end();
  });

  /** Sends the payment to the surviving server until the answer is not a retryable error. */
  async function retry({ holdAt: _, ...payment }: Payment): Promise<Outcome> {
    for (;;) {
      const outcome = await pay(survivor.url, payment);
      if (!outcome.retryAfterMs) return outcome;
      // The provider has refused a concurrent use of the key, so the first request may now end.
      if (outcome.code === "PROVIDER_UNAVAILABLE") stalled.get(payment.invoiceId)?.();
      await sleep(outcome.retryAfterMs);
    }
  }

  /** One invoice for each boundary, named after it. */
  function atEveryBoundary(label: string, card: string): Payment[] {
    return [...boundaries[card], IN_THE_PROVIDER].map((name, holdAt) => ({
      invoiceId: `${label}, ${holdAt}: ${name}`,
      card,
      key: `${label}, ${holdAt}`,
      holdAt,
    }));
  }

  /** Starts a server, and returns once each payment is held at its boundary there. */
  async function holdAll(payments: Payment[]) {
    const victim = await startPaymentServer(env);
    onTestFinished(victim.kill);
    const firstTries = payments.map((payment) => pay(victim.url, payment));
    await until(() =>
      payments.every(({ invoiceId }) => victim.held.has(invoiceId) || stalled.has(invoiceId)),
    );
    return { victim, firstTries };
  }

  /** Asserts one charge, one row for that charge and one receipt job, and returns each row's id. */
  async function expectPaidOnce(payments: Payment[]): Promise<string[]> {
    const books = await readBooks(databaseUrl, provider);
    return payments.map(({ invoiceId }) => {
      const entry = books(invoiceId);
      const paidOnce = { charges: [{}], payments: [{ chargeId: entry.charges[0]?.id }], receipts: 1 };
      expect(entry, invoiceId).toMatchObject(paidOnce);
      return entry.payments[0].id;
    });
  }

  test("has boundaries around Redis, the provider and each statement", () => {
    expect(boundaries[CARD].join("\n")).toMatch(
      /^start\nacquire\n.*COMMIT.*\ncharge\n.*INSERT INTO payments.*pgboss\.job.*COMMIT\nsettle$/is,
    );
  });

  test.for([
    ["killed", "kept"],
    ["killed", "wiped"],
    ["paused", "kept"],
    ["paused", "wiped"],
  ])("is charged once when its server is %s at any boundary, and Redis is %s", async ([fault, data]) => {
    const sameKey = atEveryBoundary(`${fault}, ${data}, same key`, CARD);
    const newKey = atEveryBoundary(`${fault}, ${data}, new key`, CARD);
    const declined = atEveryBoundary(`${fault}, ${data}, declined`, DECLINED_CARD);
    const payments = [...sameKey, ...newKey, ...declined];
    const { victim, firstTries } = await holdAll(payments);
    await (fault === "killed" ? victim.kill() : victim.pause());
    if (data === "wiped") await redis.flush();
    const before = await readBooks(databaseUrl, provider);

    const answers = await Promise.all([
      ...sameKey.map(retry),
      ...newKey.map((payment) => retry({ ...payment, key: `${payment.key}, reloaded` })),
      ...declined.map(async (payment) => {
        expect((await retry(payment)).code, payment.invoiceId).toBe("CARD_DECLINED");
        return retry({ ...payment, card: CARD });
      }),
    ]);
    if (fault === "paused") {
      victim.resume();
      victim.release();
    }
    const lateAnswers = await Promise.all(firstTries);
    expect(victim.child().running(), victim.output()).toBe(fault === "paused");

    const errors = answers.map(({ code }, index) => code && code !== "DUPLICATE" && [payments[index], code]);
    expect(errors.filter(Boolean)).toEqual([]);
    const ids = await expectPaidOnce(payments);
    for (const [index, payment] of payments.entries()) {
      const isDuplicate = newKey.includes(payment) && before(payment.invoiceId).payments.length > 0;
      const expected = isDuplicate ? { code: "DUPLICATE" } : { id: ids[index] };
      expect(answers[index], payment.invoiceId).toEqual(expected);
      expect([undefined, ids[index]], payment.invoiceId).toContain(lateAnswers[index].id);
    }
    expect(await operator().dedupe.unfinished()).toEqual([]);
  });

  test("goes through with a good card after a declined one, under the form's key", async () => {
    const form = { invoiceId: "declined first", key: "form" };
    expect(await retry({ ...form, card: DECLINED_CARD })).toEqual({ code: "CARD_DECLINED" });
    const answer = await retry({ ...form, card: CARD });
    expect([answer.id]).toEqual(await expectPaidOnce([{ ...form, card: CARD }]));
    expect(await retry({ ...form, card: CARD })).toEqual(answer);
  });

  test("whose client never returns is listed, and an operator settles it", async () => {
    const payments = atEveryBoundary("never returns", CARD);
    await (await holdAll(payments)).victim.kill();
    const stalledInvoice = payments.at(-1).invoiceId;
    stalled.get(stalledInvoice)();
    const books = await readBooks(databaseUrl, provider);
    const charged = payments.filter(({ invoiceId }) => books(invoiceId).charges.length > 0);
    const unrecorded = charged.filter(({ invoiceId }) => books(invoiceId).payments.length === 0);

    const shop = operator();
    const attempts = await shop.dedupe.unfinished();
    const listedKeys = attempts.flatMap(({ steps }) => steps.map(({ key }) => key));
    expect(listedKeys).toEqual(
      expect.arrayContaining(unrecorded.map(({ invoiceId }) => books(invoiceId).charges[0].key)),
    );
    const otherCard = { invoiceId: stalledInvoice, card: "tok_mastercard", key: "other card" };
    expect(await retry(otherCard)).toEqual({ code: "ATTEMPT_UNFINISHED" });

    const settleAll = async () =>
      (await Promise.all((await shop.dedupe.unfinished()).map((attempt) => settle(shop, attempt)))).sort();
    const uncharged = attempts.length - unrecorded.length;
    expect(Math.min(uncharged, unrecorded.length)).toBeGreaterThan(0);
    expect(await settleAll()).toEqual([
      ...unrecorded.map(() => "paid"),
      ...Array(uncharged).fill("too recent"),
    ]);
    await expectPaidOnce(charged);

    await pool.query("UPDATE dedupe_steps SET started_at = started_at - 3 * 60 * 1000");
    expect(await settleAll()).toEqual(Array(uncharged).fill("abandoned"));
    expect(await shop.dedupe.unfinished()).toEqual([]);
    // Every invoice that was not charged can be paid again, with any card.
    const unpaid = payments.filter((payment) => !charged.includes(payment));
    await Promise.all(unpaid.map((payment) => retry({ ...payment, card: "tok_mastercard" })));
    await expectPaidOnce(payments);
  });

  function operator() {
    const shop = createShop({ pool, provider: providerAt(provider.url), store: memoryStore(), onEvent() {} });
    onTestFinished(() => shop.dedupe.close());
    return shop;
  }
});
