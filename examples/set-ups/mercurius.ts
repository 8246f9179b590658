// Mercurius attaches `resolvers` to the schema itself, which would replace the guard of `apply`.
// So every mutation is wrapped before it gets them: one that is left out is not guarded.
import { createDedupe } from "@graphql-dedupe/core";
import Fastify from "fastify";
import type { GraphQLResolveInfo } from "graphql";
import mercurius from "mercurius";
import { authorize, type Context, options } from "./orders.js";
import { resolvers, sdl } from "./schema.js";
import { userOf } from "./users.js";

export const dedupe = createDedupe(options);

const mutations = Object.entries(resolvers.Mutation).map(([name, resolve]) => [
  name,
  (source: unknown, args: never, context: Context, info: GraphQLResolveInfo) => {
    authorize(context);
    return dedupe.middleware(resolve, source, args, context, info);
  },
]);

export const app = Fastify();
app.register(mercurius, {
  schema: [dedupe.typeDefs, sdl],
  resolvers: { ...resolvers, Mutation: Object.fromEntries(mutations) },
  context: async (request) => ({ user: await userOf(request.headers.authorization) }),
  jit: 1,
});
app.addHook("onReady", async () => dedupe.check(app.graphql.schema));
