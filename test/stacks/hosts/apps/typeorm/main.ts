import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";
import { createDedupe } from "@graphql-dedupe/core";
import { redisStore } from "@graphql-dedupe/core/redis";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { Redis } from "ioredis";
import { dataSource, Order } from "./data-source.js";
import { CheckoutService, OrdersService } from "./services.js";
import { ledger } from "./typeorm-ledger.js";

await dataSource.initialize();
const checkout = new CheckoutService(new OrdersService(dataSource.getRepository(Order)));
const dedupe = createDedupe({
  authorize: false,
  store: redisStore(new Redis(process.env.REDIS_URL as string)),
  ledger,
  caller: () => "ada",
  rules: { "Mutation.createOrder": { onDuplicate: "REPLAY" } },
});
const schema = makeExecutableSchema({
  typeDefs: "type Query { ok: Boolean } type Mutation { createOrder(sku: String!): Int }",
  resolvers: {
    Mutation: { createOrder: (_, { sku }, _context, info) => ledger.once(info, () => checkout.place(sku)) },
  },
});
const server = new ApolloServer({ schema: dedupe.apply(schema) });
const { url } = await startStandaloneServer(server, { listen: { host: "127.0.0.1", port: 0 } });
console.log(`Listening on ${url}`);
