// One chaos run of invoices on the payments example. An operator then settles what was left unfinished.
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore } from "graphql-dedupe";
import pg from "pg";
import { type Settlement, settle } from "../../../examples/payments/operator.js";
import { type LocalProvider, startProvider } from "../../../examples/payments/provider.js";
import { providerAt } from "../../../examples/payments/provider-client.js";
import { createShop, createTables } from "../../../examples/payments/shop.js";
import { seeded } from "../../support/random.js";
import { type Books, readBooks } from "../../system/payments/books.js";
import { startPaymentServer } from "../../system/payments/server.js";
import type { Fault } from "../faults.js";
import { type ChaosOptions, play, type Workload } from "../play.js";
import { row, tally, violationRows } from "../report.js";
import { startRig } from "../rig.js";
import { audit } from "./audit.js";
import { payInvoice, type Visit } from "./customer.js";

const MAX_OPEN_VISITS = 100;
/** On each side of the charge, so that any fault finds some calls just before it and some just after. */
const PROVIDER_DELAY_MS = 25;
const RESPONSES_LOST = 20;

export interface PaymentsResult {
  text: string;
  violations: Record<string, string[]>;
}

async function startSlowProvider(): Promise<{ provider: LocalProvider; fault: Fault }> {
  let toLose = 0;
  const provider = await startProvider({
    beforeCharge: () => sleep(PROVIDER_DELAY_MS),
    async beforeResponse() {
      await sleep(PROVIDER_DELAY_MS);
      if (toLose-- > 0) throw new Error("The response is lost.");
    },
  });
  async function strike(): Promise<void> {
    toLose = RESPONSES_LOST;
  }
  return { provider, fault: { name: "provider responses lost", lane: "servers", strike } };
}

function workloadOf(urls: string[], seed: number, fault: Fault): Workload<Visit> {
  let open = 0;
  return {
    faults: [fault],
    isFull: () => open >= MAX_OPEN_VISITS,
    visit(number) {
      open++;
      return payInvoice(urls, `invoice ${number}`, seeded(seed, `invoice ${number}`)).finally(() => open--);
    },
  };
}

interface Closing {
  /** As the run left them. */
  books: Books;
  listedKeys: Set<string>;
  settlements: Settlement[];
  settledBooks: Books;
}

async function closeBooks(databaseUrl: string, provider: LocalProvider, limit: number): Promise<Closing> {
  const pool = new pg.Pool({ connectionString: databaseUrl });
  const shop = createShop({ pool, provider: providerAt(provider.url), store: memoryStore(), onEvent() {} });
  try {
    const books = await readBooks(databaseUrl, provider);
    const attempts = await shop.dedupe.unfinished({ limit });
    const listedKeys = new Set(attempts.flatMap(({ steps }) => steps.map(({ key }) => key)));
    const settlements: Settlement[] = [];
    for (const attempt of attempts) settlements.push(await settle(shop, attempt));
    return { books, listedKeys, settlements, settledBooks: await readBooks(databaseUrl, provider) };
  } finally {
    await shop.dedupe.close();
    await pool.end();
  }
}

const tallyRows = (label: string, names: string[]): string[] => [
  row(label, names.length),
  ...tally(names).map(([name, count]) => row(`  ${count} × ${name}`, "").trimEnd()),
];

export async function runPayments(
  options: ChaosOptions,
  log: (line: string) => void,
): Promise<PaymentsResult> {
  const { provider, fault } = await startSlowProvider();
  const rig = await startRig(options, (env) => startPaymentServer({ ...env, PROVIDER_URL: provider.url }));
  try {
    const pool = new pg.Pool({ connectionString: rig.databaseUrl });
    await createTables(pool).finally(() => pool.end());
    const urls = rig.hosts.map(({ url }) => url);
    const { visits, strikes } = await play(rig, options, workloadOf(urls, options.seed, fault), log);
    // The calls of customers who left may still be running, and the books must stand still to be compared.
    const crashed = [...rig.crashes];
    for (const { server } of rig.hosts) {
      if (!server.child().running()) crashed.push(server.output().slice(-2000));
      await server.kill();
    }
    await sleep(10 * PROVIDER_DELAY_MS);

    const { books, listedKeys, settlements, settledBooks } = await closeBooks(
      rig.databaseUrl,
      provider,
      options.orders,
    );
    const wrongAfterSettling = Object.values(audit(visits, settledBooks, new Set())).flat();
    const violations = {
      ...audit(visits, books, listedKeys),
      "wrong after settling": wrongAfterSettling,
      crashed,
    };
    const entries = visits.map(({ invoiceId }) => books(invoiceId));
    const text = [
      row("invoices", visits.length),
      row("charges", entries.flatMap(({ charges }) => charges).length),
      row("payments in the database", entries.flatMap(({ payments }) => payments).length),
      row(
        "receipt jobs",
        entries.reduce((sum, { receipts }) => sum + receipts, 0),
      ),
      ...tallyRows("unfinished attempts, then settled", settlements),
      ...tallyRows(
        "retries",
        visits.flatMap(({ setbacks }) => setbacks),
      ),
      ...tallyRows(
        "faults",
        strikes.map(({ name }) => name),
      ),
      ...violationRows(violations),
    ].join("\n");
    return { text, violations };
  } finally {
    provider.stop();
    await rig.stop();
  }
}
