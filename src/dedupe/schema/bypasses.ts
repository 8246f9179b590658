// Hosts that run a field without calling its guard, as far as a schema shows it.
import type { GraphQLSchema } from "graphql";
import { type Rule, typeNameOf } from "./rules.js";
import { isForwarded } from "./stitching.js";

/** Says why a field's calls would not reach its guard, and the remedy, in words that follow the field's name. */
export type BypassCheck = (schema: GraphQLSchema, rule: Rule) => string | undefined;

/** Apollo's gateway marks its schema. Others build theirs from a supergraph, whose types have `@join__type`. */
function isServedByQueryPlanner(schema: GraphQLSchema, rule: Rule): boolean {
  if ((schema.extensions.apollo as { gateway?: unknown } | undefined)?.gateway) return true;
  const directives = schema.getType(typeNameOf(rule))?.astNode?.directives ?? [];
  return !rule.definition.resolve && directives.some(({ name }) => name.value === "join__type");
}

/** For the executors that do a field's work outside its resolver. */
export const executorBypass: BypassCheck = (schema, rule) => {
  if (isServedByQueryPlanner(schema, rule))
    return "is served by a federation gateway, whose executor calls no resolver, so every duplicate would run. Guard it in the subgraph that owns it.";
  // A wrapped schema keeps the plans of the one inside it, but does not run them itself.
  if (
    (rule.definition.extensions?.grafast as { plan?: unknown } | undefined)?.plan &&
    !isForwarded(schema, rule)
  )
    return "has a Grafast plan, which runs before any resolver, so every duplicate would run. Guard and serve wrapSchema({ schema, executor }) of @graphql-tools/wrap, with an executor that calls Grafast.";
  return undefined;
};

export const NEST_BYPASSES = {
  noInterceptor:
    "is resolved by NestJS, but there is no DedupeInterceptor, so every duplicate would run. Import DedupeModule.",
  noHandler:
    "is not resolved by a method of a @Resolver class, and NestJS runs no interceptor on any other resolver, such as one of the resolvers option. Move it to a class, or call dedupe.middleware in it.",
  fieldResolver:
    'is a field resolver, on which NestJS runs interceptors only if GraphQLModule has fieldResolverEnhancers: ["interceptors"].',
} as const;

/**
 * For a NestJS app without `DedupeModule`, which gives us nothing but its schema. Nest leaves no mark on that,
 * so these signs can miss a case. They only ever lead to a warning.
 */
export function guessedNestBypass(hasInterceptor: boolean): BypassCheck {
  const calledByNest = /@nestjs[\\/]graphql/.test(new Error().stack ?? "");
  return (schema, rule) => {
    const { name, resolve, extensions } = rule.definition;
    // The decorator brings checks of its own.
    if (!resolve || extensions?.graphqlDedupeDecorator) return undefined;
    if (!hasInterceptor) return calledByNest ? NEST_BYPASSES.noInterceptor : undefined;
    if (typeNameOf(rule) !== schema.getMutationType()?.name) return NEST_BYPASSES.fieldResolver;
    // A function in a map of resolvers is named after its field, and Nest's own wrappers are not.
    return resolve.name.replace(/^(bound )+/, "") === name ? NEST_BYPASSES.noHandler : undefined;
  };
}
