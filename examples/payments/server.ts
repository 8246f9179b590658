// The shop's server process: GraphQL over HTTP, and the worker that sends receipts.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type DedupeEvent, memoryStore } from "graphql-dedupe";
import { createYoga } from "graphql-yoga";
import pg from "pg";
import { providerAt } from "./provider-client.js";
import { createShop } from "./shop.js";

const { DATABASE_URL, PROVIDER_URL = "", PORT } = process.env;

/** The memory store forgets a paid invoice when the process ends. That is harmless here: the ledger remembers it. */
function onEvent(event: DedupeEvent): void {
  if (event.type === "warning" && event.code !== "PERMANENT_IN_MEMORY") console.error(event.message);
}

const pool = new pg.Pool({ connectionString: DATABASE_URL }).on("error", console.error);
// With several servers, use redisStore. The ledger keeps the charge single with either.
const { schema, jobs } = createShop({
  pool,
  provider: providerAt(PROVIDER_URL),
  store: memoryStore(),
  onEvent,
});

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
const server = createServer(yoga).listen(Number(PORT), "127.0.0.1", () =>
  process.send?.((server.address() as AddressInfo).port),
);
process.on("disconnect", () => process.exit());
