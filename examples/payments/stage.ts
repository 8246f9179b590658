// What the tour plays on: the provider, a server process that can be killed, and a view of the results.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { memoryStore } from "graphql-dedupe";
import pg from "pg";
import { startProvider } from "./provider.js";
import { providerAt } from "./provider-client.js";
import { createShop, createTables, PAY, type Shop } from "./shop.js";

type Moment = "before the charge" | "after the charge";

export interface Stage {
  readonly url: string;
  /** The operator's own connection to the shop. */
  readonly shop: Shop;
  /** Sends the mutation, and describes its answer. */
  pay(invoiceId: string, card: string, key: string): Promise<string>;
  /** The same, but the server is killed at that moment, and then started again. */
  payAndCrash(moment: Moment, invoiceId: string, card: string, key: string): Promise<string>;
  /** What the provider and the database hold for an invoice. */
  count(invoiceId: string): Promise<string>;
  stop(): Promise<void>;
}

/** Once `stopping` aborts, every payment throws, which ends the tour. */
export async function openStage(databaseUrl: string, stopping: AbortSignal): Promise<Stage> {
  const pool = new pg.Pool({ connectionString: databaseUrl });
  await createTables(pool);
  let server: ChildProcess;
  let port = 0;
  let crashAt: Moment | undefined;

  async function kill(): Promise<void> {
    if (server.kill("SIGKILL")) await once(server, "exit");
  }
  async function crashIf(moment: Moment): Promise<void> {
    if (moment !== crashAt) return;
    crashAt = undefined;
    await kill();
    throw new Error("The request ends here.");
  }
  const provider = await startProvider({
    beforeCharge: () => crashIf("before the charge"),
    beforeResponse: () => crashIf("after the charge"),
  });

  async function launch(): Promise<void> {
    const env = { ...process.env, DATABASE_URL: databaseUrl, PROVIDER_URL: provider.url, PORT: `${port}` };
    server = fork(new URL("server.ts", import.meta.url), { env });
    port = await new Promise((resolve, reject) => {
      server.on("message", resolve).on("exit", () => reject(new Error("The shop's server did not start.")));
    });
  }
  await launch();
  const url = `http://127.0.0.1:${port}/graphql`;

  async function pay(invoiceId: string, card: string, key: string): Promise<string> {
    const body = JSON.stringify({ query: PAY, variables: { invoiceId, card, key } });
    const headers = { "content-type": "application/json" };
    const response = await fetch(url, { method: "POST", headers, body }).catch(() => undefined);
    stopping.throwIfAborted();
    if (!response) return "no response";
    const { data, errors } = await response.json();
    return errors ? errors[0].extensions.code : `payment ${data.pay}`;
  }

  return {
    url,
    shop: createShop({ pool, provider: providerAt(provider.url), store: memoryStore(), onEvent() {} }),
    pay,
    async payAndCrash(moment, ...payment) {
      crashAt = moment;
      const answer = await pay(...payment);
      await kill();
      await launch();
      return answer;
    },
    async count(invoiceId) {
      const charges = [...provider.charges.values()].filter((c) => c.invoiceId === invoiceId && !c.declined);
      const rows = await pool.query("SELECT FROM payments WHERE invoice_id = $1", [invoiceId]);
      const jobs = await pool.query("SELECT FROM pgboss.job WHERE data->>'invoiceId' = $1", [invoiceId]);
      return `Invoice ${invoiceId}: charges ${charges.length}, payments ${rows.rowCount}, receipt jobs ${jobs.rowCount}`;
    },
    async stop() {
      await kill();
      provider.stop();
      await pool.end();
    },
  };
}
