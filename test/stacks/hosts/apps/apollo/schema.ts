import type { GraphQLResolveInfo } from "graphql";
import { authorize, type Context } from "./auth.js";
import { db, orders } from "./db.js";
import { deleteOrder } from "./delete-order.js";
import { flags } from "./flags.js";

export const typeDefs = `
  type Query { ok: Boolean }
  type Mutation {
    setFlag(name: String!, value: String!): String
    createOrder(sku: String!): Int
    deleteOrder(id: Int!): Boolean
  }`;

export const resolvers = {
  Mutation: {
    setFlag(_: unknown, { name, value }: { name: string; value: never }) {
      flags.set(name, value);
      return value;
    },
    async createOrder(_: unknown, { sku }: { sku: string }, context: Context) {
      authorize(context);
      const values = { sku, userId: context.req.user?.id ?? "guest" };
      const [order] = await db.insert(orders).values(values).returning();
      return order.id;
    },
    deleteOrder: async (_: unknown, { id }: { id: number }, _context: Context, info: GraphQLResolveInfo) =>
      (await deleteOrder(id, info)).length > 0,
  },
};
