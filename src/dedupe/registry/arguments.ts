import {
  type GraphQLInputType,
  getNullableType,
  isInputObjectType,
  isListType,
  isNonNullType,
} from "graphql";
import type { Arguments } from "../identity/request.js";
import { nearest } from "../nearest.js";
import { coerceLeaves, defaultOf, type Input, itemsOf } from "../schema/input-values.js";
import { isWithin, stepsOf } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";

type Steps = readonly string[];

const isRecord = (value: unknown): value is Arguments =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Turns arguments as a client would send them into what the resolver would get, so that they make
 * the same keys. Unless `whole`, a required one may be left out if no key reads it. Ignored ones
 * are always optional, and are dropped.
 */
export function coercedArguments(rule: Rule, given: unknown, whole: boolean): Arguments {
  const read = (rule.entries ?? []).flatMap(({ paths }) => paths.map(stepsOf));
  const isNeeded = (at: Steps): boolean =>
    whole || read.some((steps) => isWithin(at, steps) || isWithin(steps, at));
  const refuse = (at: Steps, cause: string): never => {
    throw new TypeError(`${rule.field}: argument "${at.join(".")}" ${cause}`);
  };

  function coerceAll(inputs: readonly Input[], values: Arguments, at: Steps): Arguments {
    const names = inputs.map(({ name }) => name);
    const unknown = Object.keys(values).find((name) => !names.includes(name));
    if (unknown !== undefined) refuse([...at, unknown], `is unknown. ${nearest(unknown, names)}`);
    const coerced: Record<string, unknown> = {};
    for (const input of inputs) {
      const { name, type } = input;
      const here = [...at, name];
      if (rule.ignored.some((path) => isWithin(here, stepsOf(path)))) continue;
      const defaultValue = defaultOf(input);
      if (Object.hasOwn(values, name) && values[name] !== undefined)
        coerced[name] = coerce(type, values[name], here);
      else if (defaultValue !== undefined) coerced[name] = defaultValue;
      else if (isNonNullType(type) && isNeeded(here)) refuse(here, "is missing.");
    }
    return coerced;
  }

  function coerce(type: GraphQLInputType, value: unknown, at: Steps): unknown {
    const nullable = getNullableType(type);
    if (isInputObjectType(nullable) && isRecord(value))
      return coerceAll(Object.values(nullable.getFields()), value, at);
    if (isListType(nullable) && value != null)
      return itemsOf(value).map((item) => coerce(nullable.ofType, item, at));
    try {
      return coerceLeaves(value, type);
    } catch (error) {
      return refuse(at, `is invalid: ${(error as Error).message}`);
    }
  }

  if (!isRecord(given)) throw new TypeError(`${rule.field}: the arguments must be an object.`);
  return coerceAll(rule.definition.args, given, []);
}
