import { defaultFieldResolver, type GraphQLSchema } from "graphql";
import { isForwarded } from "../hosts/stitching.js";
import { copySchema, type FieldChange } from "./copy-schema.js";
import { usesOn } from "./directive.js";
import {
  enteredGuard,
  insideGuard,
  isGuard,
  markAsGuard,
  markOf,
  type Resolver,
  wasGuarded,
  withMark,
} from "./marks.js";
import { type Rule, typeNameOf } from "./rules.js";
import { ruleInWords } from "./wording.js";

/** Puts the guard around a resolver. */
export type Wrap = (rule: Rule, resolve: Resolver) => Resolver;

/**
 * For a field with no resolver, reads the parent value as GraphQL does by default. An executor's own
 * `fieldResolver` is never called for a field that has a resolver, as every guarded field does.
 * Returning null in its place would count as a success and keep the keys, so that case throws.
 */
const resolveFromParent: Resolver = (source, args, context, info) => {
  const result = defaultFieldResolver(source, args, context, info);
  const parent: Record<string, unknown> = Object(source);
  // A Proxy may serve a function without admitting that it has the property.
  if (result !== undefined || info.fieldName in parent || parent[info.fieldName] !== undefined) return result;
  throw new Error(
    `${info.parentType.name}.${info.fieldName} has @dedupe but no resolver, and its parent value has no "${info.fieldName}". ` +
      "An executor's fieldResolver cannot serve a field that dedupe.apply has guarded: give the field a resolver before apply, or call dedupe.middleware in the fieldResolver.",
  );
};

/**
 * Whether `apply` has to wrap this field. A field that was guarded before it had a resolver, and has
 * been given one since, has lost its guard. If a real resolver was guarded and the field now has
 * another, that may be an authorisation wrapper, which a second guard would let replays skip. Such a
 * field is left alone, with the warning RESOLVER_CHANGED. So is a gateway's field that forwards to a
 * guarded one, where the forwarded call would be a duplicate of the gateway's.
 */
export function needsGuard(schema: GraphQLSchema, rule: Rule): boolean {
  const field = rule.definition;
  if (!wasGuarded(field)) return true;
  return (
    markOf(field)?.hadResolver === false &&
    !isGuard(field.resolve) &&
    !isForwarded(schema, typeNameOf(rule), field)
  );
}

function guardedResolver(rule: Rule, wrap: Wrap): Resolver {
  const { field, definition } = rule;
  const resolve: Resolver = definition.resolve ?? resolveFromParent;
  const guard: Resolver = (source, args, context, info) => {
    const entered = enteredGuard(info, field);
    return (entered && entered.guard !== guard ? resolve : guarded)(source, args, context, info);
  };
  // On a second `apply` the first guard may still be inside `resolve`, and must let the call through.
  const guarded = wrap(rule, wasGuarded(definition) ? insideGuard({ field, guard }, resolve) : resolve);
  return markAsGuard(guard);
}

function changeFor(rule: Rule, wrap: Wrap): FieldChange {
  const field = rule.definition;
  const [written] = usesOn(field);
  return {
    description: wasGuarded(field)
      ? field.description
      : [field.description, ruleInWords(rule)].filter(Boolean).join("\n\n"),
    extensions: withMark(field.extensions, { written, hadResolver: field.resolve !== undefined }),
    resolve: guardedResolver(rule, wrap),
  };
}

/** A copy of the schema in which each rule's field is guarded, and described in words. */
export function guardFields(schema: GraphQLSchema, rules: readonly Rule[], wrap: Wrap): GraphQLSchema {
  const unguarded = rules.filter((rule) => needsGuard(schema, rule));
  return copySchema(schema, new Map(unguarded.map((rule) => [rule.definition, changeFor(rule, wrap)])));
}
