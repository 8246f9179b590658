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

const IN_NEST_RESOLVERS =
  /ExecutionContextHost|externalContextCreator|interceptorsConsumer|normalizeResolverArgs/;

/**
 * For a NestJS app without `DedupeModule`, where only the schema can be seen. Nest leaves no mark
 * on it, so its resolvers are known by names in their source. A wrong guess costs only a warning.
 */
export function guessedNestBypass(
  schema: GraphQLSchema,
  rule: Rule,
  hasInterceptor: boolean,
): string | undefined {
  const { resolve, extensions } = rule.definition;
  // The decorator brings checks of its own.
  if (!resolve || extensions?.graphqlDedupeDecorator) return undefined;
  const isNests = IN_NEST_RESOLVERS.test(String(resolve));
  if (!hasInterceptor) return isNests ? NEST_BYPASSES.noInterceptor : undefined;
  if (typeNameOf(rule) !== schema.getMutationType()?.name) return NEST_BYPASSES.fieldResolver;
  return isNests ? undefined : NEST_BYPASSES.noHandler;
}
