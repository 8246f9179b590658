// The fields that Nest resolves without running an interceptor.
import { decoratorArgumentsOf } from "../hosts/nestjs.js";
import type { Bypass, BypassCheck } from "../schema/bypasses.js";
import { typeNameOf } from "../schema/rules.js";
import type { Endpoint, Method } from "./application.js";

const NO_HANDLER: Bypass = {
  reason:
    "is not resolved by a method of a @Resolver class, and NestJS runs no interceptor on any other resolver, such as one of the resolvers option. Move it to a class, or call dedupe.middleware in it.",
  isCertain: false,
};

export const FIELD_RESOLVER =
  'is a field resolver, on which NestJS runs interceptors only if GraphQLModule has fieldResolverEnhancers: ["interceptors"].';

/** For a started application, whose methods and options are known. */
export function bypassIn(methods: readonly Method[], endpoints: readonly Endpoint[]): BypassCheck {
  const handlers = new Map(
    methods.flatMap(({ resolves }) => (resolves ? [[`${resolves.type}.${resolves.field}`, resolves]] : [])),
  );
  return (schema, rule) => {
    const endpoint = endpoints.find((other) => other.schema === schema);
    const handler = handlers.get(rule.field);
    const isReplaced = endpoint?.resolvers.some((map) => map?.[typeNameOf(rule)]?.[rule.definition.name]);
    if (!handler || isReplaced) return NO_HANDLER;
    return handler.isRoot || endpoint?.interceptsFields
      ? undefined
      : { reason: FIELD_RESOLVER, isCertain: true };
  };
}

/**
 * For an app that has the interceptor but no `DedupeModule`, and so gives us nothing but its schema.
 * These signs can miss a case, and only ever lead to a warning.
 */
export const guessedBypass: BypassCheck = (schema, rule) => {
  const { name, resolve } = rule.definition;
  // The decorator brings checks of its own.
  if (!resolve || decoratorArgumentsOf(rule.definition)) return undefined;
  if (typeNameOf(rule) !== schema.getMutationType()?.name)
    return { reason: FIELD_RESOLVER, isCertain: false };
  // A function in a map of resolvers is named after its field, and Nest's own wrappers are not.
  return resolve.name.replace(/^(bound )+/, "") === name ? NO_HANDLER : undefined;
};
