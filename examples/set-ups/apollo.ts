// Give Apollo the schema that `apply` returns. From typeDefs and resolvers it would build one that has no guard.
import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";
import { createDedupe } from "@graphql-dedupe/core";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { authorize, type Context, options } from "./orders.js";
import { resolvers, sdl } from "./schema.js";
import { userOf } from "./users.js";

export const dedupe = createDedupe({ ...options, authorize });
const schema = dedupe.apply(makeExecutableSchema({ typeDefs: [dedupe.typeDefs, sdl], resolvers }));
export const server = new ApolloServer<Context>({ schema });

export const start = (host: string, port: number) =>
  startStandaloneServer(server, {
    listen: { host, port },
    context: async ({ req }) => ({ user: await userOf(req.headers.authorization) }),
  });
