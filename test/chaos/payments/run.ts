// One chaos run of invoices on the payments example. Its scheduled job runs all along, and once more at the end.
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore } from "graphql-dedupe";
import pg from "pg";
import { localAccount } from "../../../examples/payments/demo/provider/server.js";
import { seeded } from "../../support/random.js";
import { type Books, outlastGrace, readBooks } from "../../system/payments/books.js";
import { createTables } from "../../system/payments/invoices.js";
import { type PaymentServer, startPaymentServer } from "../../system/payments/server.js";
import { createShop, type Shop } from "../../system/payments/shop.js";
import type { Fault } from "../faults.js";
import { type ChaosOptions, play, type Strike, type Workload } from "../play.js";
import { row, tally, violationRows } from "../report.js";
import { type Rig, startRig } from "../rig.js";
import { audit } from "./audit.js";
import { payInvoice, type Surroundings, type Visit } from "./customer.js";
import { PROVIDER_DELAY_MS, startUnreliableProvider } from "./provider.js";

const MAX_OPEN_VISITS = 100;
/** Far sooner than a real shop's, so that the job meets customers who are still paying. */
const JOB_AFTER_MS = 2000;

export interface PaymentsResult {
  text: string;
  violations: Record<string, string[]>;
}

const invoiceOf = (number: number): string => `invoice ${number}`;

function workloadOf(around: Surroundings, seed: number, faults: Fault[]): Workload<Visit> {
  let open = 0;
  return {
    faults,
    isFull: () => open >= MAX_OPEN_VISITS,
    visit(number) {
      open++;
      return payInvoice(around, invoiceOf(number), seeded(seed, invoiceOf(number))).finally(() => open--);
    },
  };
}

async function withJob<T>({ payments }: Shop, playing: Promise<T>): Promise<T> {
  let isOver = false;
  async function repeat(): Promise<void> {
    while (!isOver) await Promise.allSettled([payments.finishOld(JOB_AFTER_MS), sleep(JOB_AFTER_MS)]);
  }
  const [result] = await Promise.all([playing.finally(() => (isOver = true)), repeat()]);
  return result;
}

/** The calls of customers who left may still be running, and the books must stand still to be compared. */
async function stopServers(rig: Rig): Promise<void> {
  for (const { server } of rig.hosts) await rig.kill(server);
  await sleep(25 * PROVIDER_DELAY_MS);
}

const tallyRows = (label: string, names: string[]): string[] => [
  row(label, names.length),
  ...tally(names).map(([name, count]) => `  ${count} × ${name}`),
];

function totals(visits: Visit[], books: Books, strikes: Strike[]): string[] {
  const entries = visits.map(({ invoiceId }) => books(invoiceId));
  const movements = entries.flatMap((entry) => entry.movements);
  const payments = entries.flatMap((entry) => entry.payments);
  return [
    row("invoices", visits.length),
    row("charges", movements.filter(({ kind }) => kind === "charge").length),
    row("refunds", movements.filter(({ kind }) => kind === "refund").length),
    row("payments by card", payments.filter(({ intentId }) => intentId).length),
    row("payments from credit", payments.filter(({ intentId }) => !intentId).length),
    ...tallyRows(
      "retries",
      visits.flatMap(({ setbacks }) => setbacks),
    ),
    ...tallyRows(
      "faults",
      strikes.map(({ name }) => name),
    ),
  ];
}

export async function runPayments(
  options: ChaosOptions,
  log: (line: string) => void,
): Promise<PaymentsResult> {
  const { provider, faults, webhookPorts, refundedTwice, recover } = await startUnreliableProvider(
    options.seed,
  );
  const rig = await startRig(options, (env) =>
    startPaymentServer({ ...env, PROVIDER_PORT: `${provider.port}` }),
  );
  const servers = rig.hosts.map(({ server }) => server as PaymentServer);
  webhookPorts.push(...servers.map(({ port }) => port));
  const pool = new pg.Pool({ connectionString: rig.databaseUrl }).on("error", () => {});
  const account = localAccount(provider.port);
  // The job's alerts are to be expected during a fault. What counts is that its last run leaves nothing open.
  const office = createShop({ pool, ...account, store: memoryStore(), alert() {}, onEvent() {} });
  try {
    await createTables(pool);
    await office.invoices.add(Array.from({ length: options.orders }, (_, number) => invoiceOf(number)));
    const around = { urls: rig.hosts.map(({ url }) => url), provider, office };
    const workload = workloadOf(around, options.seed, faults);
    const { visits, strikes } = await withJob(office, play(rig, options, workload, log));

    await stopServers(rig);
    recover();
    await outlastGrace(rig.databaseUrl);
    await office.payments.finishOld(0);

    const books = await readBooks(rig.databaseUrl, provider);
    const violations = {
      ...audit(visits, books),
      "refunded twice": refundedTwice,
      "open after the job": (await office.dedupe.unfinished()).map((attempt) => JSON.stringify(attempt)),
      "alerts from webhooks": servers.flatMap(({ alerts }) => alerts),
      crashed: [...rig.crashes],
    };
    return { text: [...totals(visits, books, strikes), ...violationRows(violations)].join("\n"), violations };
  } finally {
    provider.stop();
    await office.dedupe.close();
    await pool.end();
    await rig.stop();
  }
}
