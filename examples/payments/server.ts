// The shop's server process: GraphQL and webhooks over HTTP, the scheduled job, and the worker that sends receipts.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type DedupeEvent, memoryStore } from "graphql-dedupe";
import { createYoga } from "graphql-yoga";
import pg from "pg";
import { localAccount } from "./provider/server.js";
import { createShop } from "./shop.js";

const { DATABASE_URL, PROVIDER_PORT, PORT } = process.env;

/** The memory store forgets a paid invoice when the process ends. That is harmless here: the ledger remembers it. */
function onEvent(event: DedupeEvent): void {
  if (event.type === "warning" && event.code !== "PERMANENT_IN_MEMORY") console.error(event.message);
}

const pool = new pg.Pool({ connectionString: DATABASE_URL }).on("error", console.error);
const { schema, payments, jobs, receiveWebhook } = createShop({
  pool,
  // A real shop passes `stripe: new Stripe(secretKey)` and its endpoint's `webhookSecret`.
  ...localAccount(Number(PROVIDER_PORT)),
  // With several servers, use redisStore. The ledger keeps the charge single with either.
  store: memoryStore(),
  alert: console.error,
  onEvent,
});

// Several servers may run this at once.
setInterval(() => payments.finishOld().catch(console.error), 5 * 60_000);

await jobs.on("error", console.error).start();
await jobs.work<{ invoiceId: string }>(
  "receipt",
  { batchSize: 10, pollingIntervalSeconds: 0.5 },
  async (batch) => {
    for (const { data } of batch) console.log(`   (worker: receipt sent for invoice ${data.invoiceId})`);
  },
);

// A real shop takes the customer from its authentication.
const yoga = createYoga({ schema, cors: false, context: { customer: "ada" } });
const server = createServer(async (request, response) => {
  if (request.url === "/webhook") response.writeHead(await receiveWebhook(request)).end();
  else await yoga(request, response);
}).listen(Number(PORT), "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
process.on("disconnect", () => process.exit());
