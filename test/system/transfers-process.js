// A bank whose only protection is the directive: it reads balances, and writes them back in a later step.
import { buildSchema, graphql } from "graphql";
import { createDedupe } from "graphql-dedupe";
import { redisStore } from "graphql-dedupe/redis";
import { Cluster, Redis } from "ioredis";

const { url, isCluster } = JSON.parse(process.argv[2]);
const redis = isCluster ? new Cluster([url]) : new Redis(url);
// Long enough that a busy machine loses no lease.
const dedupe = createDedupe({ store: redisStore(redis, { timeoutMs: 30_000 }), leaseMs: 30_000 });

const RULE = 'ttlMs: 0, waitMs: 40000, group: "accounts"';
const schema = dedupe.apply(
  buildSchema(`${dedupe.typeDefs}
    type Query { unused: Int }
    type Mutation {
      transfer(from: ID!, to: ID!, cents: Int!): Boolean @dedupe(keys: ["from as account", "to as account"], ${RULE})
      withdraw(accountId: ID!, cents: Int!): Boolean @dedupe(keys: ["accountId as account"], ${RULE})
    }`),
);

/** Returns false, and changes nothing, if the account would be overdrawn. */
async function add(account, cents) {
  const balance = Number(await redis.get(`balance:${account}`)) + cents;
  if (balance >= 0) await redis.set(`balance:${account}`, balance);
  return balance >= 0;
}

const rootValue = {
  transfer: async ({ from, to, cents }) => (await add(from, -cents)) && add(to, cents),
  withdraw: ({ accountId, cents }) => add(accountId, -cents),
};

process.on("message", async (fields) => {
  const answers = fields.map(async (field) => {
    const { data, errors } = await graphql({ schema, rootValue, source: `mutation { done: ${field} }` });
    return errors?.[0].message ?? data.done;
  });
  process.send(await Promise.all(answers));
});
await redis.ping();
process.send("ready");
