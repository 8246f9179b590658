// The schema of the schema-first servers.
import type { GraphQLResolveInfo } from "graphql";
import { type NewOrder, saveOrder } from "./orders.js";

export const sdl = `
  type Query { ok: Boolean }
  type Order { id: ID!, label: String! }
  input OrderInput { reference: String!, quantity: Int! }
  type Mutation {
    createOrder(input: OrderInput!): Order @dedupe(keys: ["reference"], onDuplicate: REPLAY)
  }`;

export const resolvers = {
  Mutation: {
    createOrder: (_: unknown, { input }: { input: NewOrder }, _context: unknown, info: GraphQLResolveInfo) =>
      saveOrder(input, info),
  },
};
