import { makeExecutableSchema } from "@graphql-tools/schema";
import type { GraphQLFieldResolver, GraphQLResolveInfo } from "graphql";
import { createDedupe, type DedupeOptions } from "graphql-dedupe";

/** The wrapped resolver of the one mutation in `sdl`, to be called as GraphQL calls it. */
export function guarded<Args>(
  sdl: string,
  store: DedupeOptions["store"],
  resolver: (args: Args) => unknown,
): (args: Args) => Promise<unknown> {
  const dedupe = createDedupe({ store, caller: () => "caller" });
  const typeDefs = [dedupe.typeDefs, "scalar Any type Query { ok: Boolean }", sdl];
  const resolvers = { Mutation: { write: (_: unknown, args: Args) => resolver(args) } };
  const schema = dedupe.apply(makeExecutableSchema({ typeDefs, resolvers }));
  const resolve = schema.getMutationType()?.getFields().write?.resolve as GraphQLFieldResolver<
    unknown,
    unknown
  >;
  return (args) => {
    const info = { path: { key: "write" }, variableValues: {} } as GraphQLResolveInfo;
    return resolve(undefined, args, {}, info) as Promise<unknown>;
  };
}
