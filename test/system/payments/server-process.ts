// The payments example's shop as a server process that can hold a call at any of its boundaries.
// A boundary is the start of a call, or the moment after any of its requests to Redis, PostgreSQL or the provider.
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { execute, parse } from "graphql";
import { redisStore } from "graphql-dedupe/redis";
import { Redis } from "ioredis";
import pg from "pg";
import { localAccount } from "../../../examples/payments/demo/provider/server.js";
import { acceptCredit } from "./credit.js";
import { createShop, PAY } from "./shop.js";

const { DATABASE_URL, REDIS_URL, PROVIDER_PORT, LEASE_MS, POOL_SIZE = "10", HOLDS, PORT } = process.env;

// Stripe's SDK takes a stack trace for every request, which is slow with source maps.
process.setSourceMapsEnabled(false);

/** The boundaries that the current call has passed, and the number of the one to hold it at. */
const traces = new AsyncLocalStorage<{ passed: string[]; holdAt: number; invoiceId: string }>();
const released = once(process, "message");

async function boundary(name: string): Promise<void> {
  const trace = traces.getStore();
  if (!trace || trace.passed.push(name) - 1 !== trace.holdAt) return;
  process.send({ held: trace.invoiceId });
  await released;
}

/** Puts a boundary after each request that this method makes. */
function watch(target: object, method: string, nameOf: (first: never) => string = () => method): void {
  const original = target[method].bind(target);
  target[method] = (first, ...rest) => {
    const after = AsyncResource.bind(() => boundary(nameOf(first)));
    // The ledger sends its statements to pg as a query object with a callback.
    const callback = first.submit && first.callback;
    if (callback) first.callback = (...outcome: unknown[]) => after().then(() => callback(...outcome));
    const result = original(first, ...rest);
    return result?.finally?.(after) ?? result;
  };
}

/** The first words of each statement. */
function summary(query: string | { text: string }): string {
  const statements = (query.text ?? query).split(";");
  return statements.map((text: string) => text.trim().split(/\s+/, 3).join(" ")).join("; ");
}

const pool = new pg.Pool({ connectionString: DATABASE_URL, max: Number(POOL_SIZE) }).on("error", () => {});
const redis = new Redis(REDIS_URL).on("error", () => {});
// A cold process that starts all the calls to hold can take over a second to read Redis's answers.
const store = redisStore(redis, { timeoutMs: HOLDS ? 30_000 : undefined });
const shop = createShop({
  pool,
  ...localAccount(Number(PROVIDER_PORT)),
  store,
  leaseMs: Number(LEASE_MS),
  alert: (alert) => process.send({ alert }),
  onEvent() {},
});
acceptCredit(shop);

if (HOLDS) {
  watch(pool, "query", summary);
  pool.on("connect", (client) => watch(client, "query", summary));
  for (const method of ["acquire", "settle"]) watch(store, method);
  for (const method of ["create", "confirm", "cancel", "refund"]) watch(shop.intents, method);
}

const { schema } = shop;
const document = parse(PAY);

await once(redis, "ready").catch(() => {});
// Idle connections stay open, or a request could meet one just as it is being closed.
createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  if (request.url === "/webhook") return response.writeHead(await shop.receiveWebhook(request)).end();
  const body = await json(request).catch(() => undefined);
  if (!body) return response.end();
  const { holdAt, ...variableValues } = body.variables;
  const run = () => execute({ schema, document, variableValues, contextValue: { customer: "ada" } });
  if (holdAt === undefined) return response.end(JSON.stringify(await run()));

  const trace = { passed: [], holdAt, invoiceId: variableValues.invoiceId };
  const result = await traces.run(trace, () => boundary("start").then(run));
  response.end(JSON.stringify({ ...result, extensions: { boundaries: trace.passed } }));
}).listen(Number(PORT), "127.0.0.1", () => console.log("listening"));
