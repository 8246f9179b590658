// A user of the library's public entries, which runs the calls that its parent sends and halts where told.
import { randomUUID } from "node:crypto";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { sql } from "drizzle-orm";
import { graphql } from "graphql";
import { claimOf, createDedupe } from "graphql-dedupe";
import { postgresLedger, sqliteLedger } from "graphql-dedupe/drizzle";
import { redisStore } from "graphql-dedupe/redis";
import { Redis } from "ioredis";

const { redisUrl, databaseUrl, rule, leaseMs, timeoutMs, withLedger } = JSON.parse(process.argv[2]);
const resumptions = new Map();

/** If the call is to halt here, waits for the parent's word, which may be to fail. */
async function pass(point, { id, haltAt }) {
  if (haltAt !== point) return;
  process.send({ type: "halted", id });
  const { fail } = await new Promise((resolve) => resumptions.set(id, resolve));
  if (fail) throw new Error("Told to fail");
}

const insert = ({ id, item }) => sql`insert into orders (id, item) values (${id}, ${item})`;

async function openSqlite() {
  const { drizzle } = await import("drizzle-orm/better-sqlite3");
  const db = drizzle(databaseUrl);
  function write(tx, order, { id, haltAt }) {
    tx.run(insert(order));
    if (haltAt === "inTransaction") {
      // The callback cannot await, so the whole process halts.
      process.send({ type: "halted", id });
      process.kill(process.pid, "SIGSTOP");
    }
    return order;
  }
  return { db, ledger: sqliteLedger(db), write, close: () => db.$client.close() };
}

async function openPostgres() {
  const { drizzle } = await import("drizzle-orm/node-postgres");
  const db = drizzle(databaseUrl);
  async function write(tx, order, call) {
    await tx.execute(insert(order));
    await pass("inTransaction", call);
    return order;
  }
  return { db, ledger: postgresLedger(db), write, close: () => db.$client.end() };
}

const { db, ledger, write, close } = await (databaseUrl.startsWith("postgres://")
  ? openPostgres()
  : openSqlite());
const redis = new Redis(redisUrl).on("error", () => {});
const dedupe = createDedupe({
  authorize: false,
  store: redisStore(redis, { timeoutMs }),
  ledger,
  leaseMs,
  caller: () => "everyone",
  onEvent: ({ context, type, source, operation }) => {
    if (context) process.send({ type: "event", id: context.id, event: { type, source, operation } });
  },
});

async function order(_root, { item }, call, info) {
  await pass("beforeWrite", call);
  process.send({ type: "writing", id: call.id, aborted: claimOf(info).signal.aborted });
  const run = (tx) => write(tx, { id: randomUUID(), item }, call);
  const written = await (withLedger ? ledger.once(info, run) : run(db));
  await pass("afterCommit", call);
  return written;
}

const sdl = `
  type Order { id: ID! }
  type Query { unused: Int }
  type Mutation { order(item: String!): Order @dedupe(${rule}) }
`;
const schema = dedupe.apply(
  makeExecutableSchema({ typeDefs: [dedupe.typeDefs, sdl], resolvers: { Mutation: { order } } }),
);

const handlers = {
  async call(call) {
    const source = "mutation ($item: String!) { order(item: $item) { id } }";
    const result = await graphql({ schema, source, variableValues: call, contextValue: call });
    process.send({ type: "answered", id: call.id, result });
  },
  resume: (word) => resumptions.get(word.id)(word),
  /** Closes only what this file opened. Whatever the library left behind keeps the process alive. */
  async leave() {
    await redis.quit();
    await close();
    process.disconnect();
  },
};

process.on("message", (message) => handlers[message.type](message));
await redis.ping();
process.send({ type: "ready" });
