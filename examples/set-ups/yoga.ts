// Rejections are GraphQLErrors, so Yoga's error masking lets them through.
import { createServer } from "node:http";
import { createDedupe } from "@graphql-dedupe/core";
import { createSchema, createYoga } from "graphql-yoga";
import { authorize, options } from "./orders.js";
import { resolvers, sdl } from "./schema.js";
import { userOf } from "./users.js";

export const dedupe = createDedupe({ ...options, authorize });
const yoga = createYoga({
  schema: dedupe.apply(createSchema({ typeDefs: [dedupe.typeDefs, sdl], resolvers })),
  context: async ({ request }) => ({ user: await userOf(request.headers.get("authorization")) }),
});
export const server = createServer(yoga);
