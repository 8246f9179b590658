// An app that knows nothing of this library. The tests change it as the manual says.
import { ApolloServer } from "@apollo/server";
import type { Context } from "./auth.js";
import { resolvers, typeDefs } from "./schema.js";

export const server = new ApolloServer<Context>({ typeDefs, resolvers });
