// What the tour plays on: the provider, a server process that can be killed, and a view of the results.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { memoryStore } from "graphql-dedupe";
import pg from "pg";
import { createTables } from "./invoices.js";
import { localAccount, sendWebhook, startProvider } from "./provider/server.js";
import { createShop, PAY, type Shop } from "./shop.js";

export interface Stage {
  readonly url: string;
  /** The operator's own connection to the shop. */
  readonly shop: Shop;
  /** Sends the mutation, and describes its answer. */
  pay(invoiceId: string, card: string, key: string): Promise<string>;
  /** The same, but the server is killed just after the charge, misses the webhook, and is started again. */
  payAndCrash(invoiceId: string, card: string, key: string): Promise<string>;
  /** The cardholder approves the last payment that asked for it. Resolves once the shop has answered the webhook. */
  approve(): Promise<unknown>;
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
  let crashes = false;
  let clientSecret = "";

  async function kill(): Promise<void> {
    if (server.kill("SIGKILL")) await once(server, "exit");
  }
  const provider = await startProvider({
    afterEffect: ({ operation }) => crashes && operation === "confirm" && kill(),
    onEvent: (event) => sendWebhook(port, event),
  });

  async function launch(): Promise<void> {
    const ports = { PROVIDER_PORT: `${provider.port}`, PORT: `${port}` };
    const env = { ...process.env, ...ports, DATABASE_URL: databaseUrl };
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
    if (errors) return errors[0].extensions.code;
    clientSecret = data.pay.clientSecret ?? clientSecret;
    return data.pay.id ? `payment ${data.pay.id}` : data.pay.status;
  }

  async function count(invoiceId: string): Promise<string> {
    const moved = provider.account.movements.filter(({ intent }) => intent.metadata.invoiceId === invoiceId);
    const charges = moved.filter(({ kind }) => kind === "charge").length;
    const rows = await pool.query("SELECT FROM payments WHERE invoice_id = $1", [invoiceId]);
    const jobs = await pool.query("SELECT FROM pgboss.job WHERE data->>'invoiceId' = $1", [invoiceId]);
    const atProvider = `charges ${charges}, refunds ${moved.length - charges}`;
    return `Invoice ${invoiceId}: ${atProvider}, payments ${rows.rowCount}, receipt jobs ${jobs.rowCount}`;
  }

  const account = localAccount(provider.port);
  return {
    url,
    shop: createShop({ pool, ...account, store: memoryStore(), alert: console.error, onEvent() {} }),
    pay,
    async payAndCrash(...payment) {
      crashes = true;
      const answer = await pay(...payment);
      crashes = false;
      await kill();
      await launch();
      return answer;
    },
    approve: () => provider.approve(clientSecret),
    count,
    async stop() {
      await kill();
      provider.stop();
      await pool.end();
    },
  };
}
