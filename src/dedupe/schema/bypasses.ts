// Hosts that run a field without calling its guard, as far as a schema shows it.
import type { GraphQLSchema } from "graphql";
import { isServedByQueryPlanner } from "../hosts/federation.js";
import { hasGrafastPlan } from "../hosts/grafast.js";
import { decoratorArgumentsOf, isCalledByNest } from "../hosts/nestjs.js";
import { isForwarded } from "../hosts/stitching.js";
import { type Rule, typeNameOf } from "./rules.js";

/** Why a field's calls would not reach its guard. */
export interface Bypass {
  /** With the remedy, in words that follow the field's name. */
  readonly reason: string;
  /** False if the user's own code may yet call `middleware` or `run` for the field. */
  readonly isCertain: boolean;
}

export type BypassCheck = (schema: GraphQLSchema, rule: Rule) => Bypass | undefined;

const FEDERATION_GATEWAY: Bypass = {
  reason:
    "is served by a federation gateway, whose executor calls no resolver, so every duplicate would run. Guard it in the subgraph that owns it.",
  isCertain: true,
};

const GRAFAST_PLAN: Bypass = {
  reason:
    "has a Grafast plan, which runs before any resolver, so every duplicate would run. Guard and serve wrapSchema({ schema, executor }) of @graphql-tools/wrap, with an executor that calls Grafast.",
  isCertain: false,
};

const NO_INTERCEPTOR: Bypass = {
  reason:
    "is resolved by NestJS, but there is no DedupeInterceptor, so every duplicate would run. Import DedupeModule.",
  isCertain: false,
};

/** For the executors that do a field's work outside its resolver. */
export const executorBypass: BypassCheck = (schema, rule) => {
  if (isServedByQueryPlanner(schema, typeNameOf(rule), rule.definition)) return FEDERATION_GATEWAY;
  // A wrapped schema keeps the plans of the one inside it, but does not run them itself.
  if (hasGrafastPlan(rule.definition) && !isForwarded(schema, typeNameOf(rule), rule.definition))
    return GRAFAST_PLAN;
  return undefined;
};

/** For a `dedupe` that no host has taken up. The decorator of /nestjs brings checks of its own. */
export function missingInterceptor(): BypassCheck {
  const calledByNest = isCalledByNest();
  return (_schema, { definition }) =>
    calledByNest && definition.resolve && !decoratorArgumentsOf(definition) ? NO_INTERCEPTOR : undefined;
}
