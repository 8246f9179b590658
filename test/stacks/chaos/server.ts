// A shop with the bundled server's createOrder, on one ORM. Its environment names the stack, and the build to run.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { register } from "node:module";
import { json } from "node:stream/consumers";
import { buildSchema, graphql } from "graphql";
import { Redis } from "ioredis";
import { connect } from "../../ledger/stack.js";
import { LOOPBACK } from "../../support/ports.js";

const { BUILD, STACK, DATABASE_URL, REDIS_URL, LEASE_MS, PORT } = process.env;

register("./use-build.js", import.meta.url, { data: BUILD });
const { createDedupe } = await import("../../../src/dedupe/index.js");
const { redisStore } = await import("../../../src/dedupe/redis.js");
const { ledger, raw, pool } = await connect(JSON.parse(STACK), DATABASE_URL);
// With or without a ledger, pg would end the process when an idle connection is cut.
pool?.on("error", () => {});

const dedupe = createDedupe({
  store: redisStore(new Redis(REDIS_URL).on("error", () => {})),
  ledger,
  leaseMs: Number(LEASE_MS),
  authorize() {},
  caller: () => "customer",
  idempotencyKey: ({ headers }) => headers["idempotency-key"],
});

const unguarded = buildSchema(`${dedupe.typeDefs}
  input Item { sku: String!, quantity: Int!, unitPriceCents: Int! }
  input CreateOrderInput { userId: ID!, items: [Item!]!, note: String! }
  type Order { id: ID! }
  type Query { ok: Boolean }
  type Mutation {
    createOrder(input: CreateOrderInput!, idempotencyKey: String): Order
      @dedupe(keys: ["input"], onDuplicate: REPLAY, onOutage: PROCEED, idempotencyKey: "idempotencyKey")
  }`);

// The stacks' `raw` takes no values. A note is the run's own text.
unguarded.getMutationType().getFields().createOrder.resolve = (_source, { input }, _context, info) =>
  ledger.once(info, async (tx) => {
    const id = randomUUID();
    await raw(tx, `insert into orders values ('${id}', '${input.note}', ${input.items.length})`);
    await raw(tx, `insert into order_items values ${input.items.map(() => `('${id}')`)}`);
    return { id };
  });
const schema = dedupe.apply(unguarded);

async function answer(request): Promise<string> {
  if (request.method !== "POST") return "";
  const { query: source, variables: variableValues } = await json(request);
  return JSON.stringify(await graphql({ schema, source, variableValues, contextValue: request }));
}

const server = createServer((request, response) => {
  answer(request).then(
    (body) => response.end(body),
    () => response.destroy(),
  );
}).listen(Number(PORT), LOOPBACK);

process.once("SIGTERM", () => {
  server.close();
  void dedupe.close().then(() => process.exit(0));
});
