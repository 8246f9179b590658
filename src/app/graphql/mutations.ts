// What every mutation gets around its resolver, so that a new one needs no wiring of its own.
import { MapperKind, mapSchema } from "@graphql-tools/utils";
import { defaultFieldResolver, type GraphQLFieldResolver, type GraphQLSchema } from "graphql";
import type { Database } from "../db/repository.js";

/** By the mutation's name. Each throws if the arguments are outside their limits. */
export type InputChecks = Readonly<Record<string, (args: never) => void>>;

type Resolve = GraphQLFieldResolver<unknown, unknown>;

function wrapMutations(
  schema: GraphQLSchema,
  wrap: (resolve: Resolve, name: string) => Resolve,
): GraphQLSchema {
  return mapSchema(schema, {
    [MapperKind.MUTATION_ROOT_FIELD]: ({ resolve = defaultFieldResolver, ...config }, name) => ({
      ...config,
      resolve: wrap(resolve, name),
    }),
  });
}

/** Goes outside the guard, so that bad input takes no key. */
export function withInputChecks(guarded: GraphQLSchema, checks: InputChecks): GraphQLSchema {
  return wrapMutations(guarded, (resolve, name) => (source, args, context, info) => {
    checks[name]?.(args as never);
    return resolve(source, args, context, info);
  });
}

/**
 * Goes inside the guard, which would report the database's own error as DEDUPE_UNAVAILABLE. This server has
 * one code for its database, DATABASE_UNAVAILABLE, in every field.
 */
export function withOwnOutages(unguarded: GraphQLSchema, { isOutage }: Database): GraphQLSchema {
  return wrapMutations(unguarded, (resolve) => async (source, args, context, info) => {
    try {
      return await resolve(source, args, context, info);
    } catch (error) {
      throw isOutage(error) ? new Error("The write may not have been saved.", { cause: error }) : error;
    }
  });
}
