// The payments example's mutation, on real server processes that are killed or paused at each of its boundaries.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { memoryStore } from "../../../dist/dedupe/index.js";
import { CARDS } from "../../../examples/payments/demo/provider/account.js";
import {
  type LocalProvider,
  localAccount,
  startProvider,
} from "../../../examples/payments/demo/provider/server.js";
import { newDatabase } from "../../support/database.js";
import { missing } from "../../support/programs.js";
import { type RedisServer, startRedis } from "../../support/redis.js";
import { until } from "../../support/until.js";
import { outlastGrace, readBooks, standingCharges } from "./books.js";
import { createTables } from "./invoices.js";
import { type Outcome, type Payment, type PaymentServer, pay, startPaymentServer } from "./server.js";
import { createShop, type Shop } from "./shop.js";

/** The ways through the resolver, and the card that takes each. A "refunded" invoice is withdrawn as it is charged. */
const PATHS = { paid: CARDS.good, declined: CARDS.declined, refunded: CARDS.good };
type Path = keyof typeof PATHS;
const IN_THE_PROVIDER = "in the provider";

describe.skipIf(missing("redis", "postgres"))("a payment", { timeout: 180_000 }, () => {
  let databaseUrl: string;
  let pool: pg.Pool;
  let redis: RedisServer;
  let provider: LocalProvider;
  let env: Record<string, string>;
  let survivor: PaymentServer;
  let operator: Shop;
  const boundaries = {} as Record<Path, string[]>;
  /** By invoice: lets a request that the provider is sitting on go ahead. */
  const stalled = new Map<string, () => void>();

  beforeAll(async () => {
    [databaseUrl, redis] = await Promise.all([newDatabase("postgres"), startRedis()]);
    pool = new pg.Pool({ connectionString: databaseUrl });
    await createTables(pool);
    provider = await startProvider({
      async beforeEffect({ operation, metadata: { invoiceId } }) {
        if (operation === "confirm" && invoiceId.startsWith("refunded"))
          await operator.invoices.setWithdrawn(invoiceId, true);
        if (invoiceId.endsWith(IN_THE_PROVIDER) && !stalled.has(invoiceId))
          await new Promise<void>((resolve) => stalled.set(invoiceId, resolve));
      },
    });
    const account = localAccount(provider.port);
    operator = createShop({ pool, ...account, store: memoryStore(), alert() {}, onEvent() {} });
    // A call that is held inside a transaction keeps its connection.
    const shop = {
      DATABASE_URL: databaseUrl,
      PROVIDER_PORT: `${provider.port}`,
      POOL_SIZE: "70",
      HOLDS: "on",
    };
    env = { ...redis.env, ...shop, LEASE_MS: "2000" };
    survivor = await startPaymentServer(env);
    await operator.invoices.add(["warm-up", ...Object.keys(PATHS)]);
    await retry({ invoiceId: "warm-up", card: CARDS.good, key: "warm-up" });
    for (const [path, card] of Object.entries(PATHS))
      boundaries[path] = (
        await pay(survivor.url, { invoiceId: path, card, key: path, holdAt: -1 })
      ).boundaries;
    await runJob();
  });

  afterAll(async () => {
    provider?.stop();
    await operator?.dedupe.close();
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

  /** A paused server keeps its attempts locked until the database ends its transactions. */
  async function runJob(): Promise<void> {
    await until(async () => {
      await outlastGrace(databaseUrl);
      await operator.payments.finishOld(0);
      return (await operator.dedupe.unfinished()).length === 0;
    });
  }

  /** One invoice for each boundary, named after it. */
  function atEveryBoundary(path: Path, label: string): Payment[] {
    return [...boundaries[path], IN_THE_PROVIDER].map((name, holdAt) => ({
      invoiceId: `${path}, ${label}, ${holdAt}: ${name}`,
      card: PATHS[path],
      key: `${path}, ${label}, ${holdAt}`,
      holdAt,
    }));
  }

  /** Starts a server, and returns once each payment is held at its boundary there. */
  async function holdAll(payments: Payment[]) {
    await operator.invoices.add(payments.map(({ invoiceId }) => invoiceId));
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
      const intentId = entry.movements[0]?.intentId;
      expect(entry, invoiceId).toMatchObject({ movements: [{}], payments: [{ intentId }], receipts: 1 });
      return entry.payments[0].id;
    });
  }

  test("has boundaries around Redis, the provider and each statement", () => {
    expect(boundaries.paid.join("\n")).toMatch(
      /^start\nacquire\n.*COMMIT.*\ncreate\n.*\nconfirm\n.*INSERT INTO payments.*pgboss\.job.*COMMIT\nsettle$/is,
    );
    expect(boundaries.refunded.join("\n")).toMatch(/ROLLBACK.*COMMIT\ncancel\nrefund\n.*COMMIT\nsettle$/is);
  });

  test.for([
    ["killed", "kept"],
    ["killed", "wiped"],
    ["paused", "kept"],
    ["paused", "wiped"],
  ])("is charged once when its server is %s at any boundary, and Redis is %s", async ([fault, data]) => {
    const sameKey = atEveryBoundary("paid", `${fault}, ${data}, same key`);
    const newKey = atEveryBoundary("paid", `${fault}, ${data}, new key`);
    const declined = atEveryBoundary("declined", `${fault}, ${data}`);
    const payments = [...sameKey, ...newKey, ...declined];
    const { victim, firstTries } = await holdAll(payments);
    await (fault === "killed" ? victim.kill() : victim.pause());
    if (data === "wiped") await redis.flush();
    const before = await readBooks(databaseUrl, provider);

    const answers = await Promise.all([
      ...sameKey.map(retry),
      ...newKey.map((payment) =>
        retry({ ...payment, card: `${CARDS.good}_new`, key: `${payment.key}, reloaded` }),
      ),
      ...declined.map((payment) => retry({ ...payment, card: CARDS.good })),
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
      expect(answers[index], payment.invoiceId).toMatchObject(expected);
      expect([null, ids[index]], payment.invoiceId).toContain(lateAnswers[index].id ?? null);
    }
    expect(await operator.dedupe.unfinished()).toEqual([]);
  });

  test.for(["killed", "paused"])(
    "is ended by the job when its server is %s and nobody returns",
    async (fault) => {
      const paid = atEveryBoundary("paid", `${fault}, never returns`);
      const refunded = atEveryBoundary("refunded", `${fault}, never returns`);
      const { victim, firstTries } = await holdAll([...paid, ...refunded]);
      await (fault === "killed" ? victim.kill() : victim.pause());
      for (const proceed of stalled.values()) proceed();
      await runJob();
      if (fault === "paused") {
        victim.resume();
        victim.release();
      }
      await Promise.all(firstTries);
      await runJob();

      const books = await readBooks(databaseUrl, provider);
      const endings = (payments: Payment[]) =>
        new Set(
          payments.map(({ invoiceId }) => {
            const entry = books(invoiceId);
            expect(
              entry.payments.map(({ intentId }) => intentId),
              invoiceId,
            ).toEqual(standingCharges(entry));
            return entry.movements.map(({ kind }) => kind).join();
          }),
        );
      expect(endings(paid)).toEqual(new Set(["", "charge"]));
      expect(endings(refunded)).toEqual(new Set(["", "charge,refund"]));

      // Every invoice that was not charged can be paid again.
      await Promise.all(paid.map(retry));
      await expectPaidOnce(paid);
    },
  );
});
