import {
  coerceInputValue,
  type GraphQLArgument,
  type GraphQLInputField,
  type GraphQLInputType,
  getNullableType,
  isInputObjectType,
  isListType,
  isNonNullType,
} from "graphql";
import type { Arguments } from "../identity/request.js";
import { nearest } from "../nearest.js";
import type { Rule } from "../schema/rules.js";

type Steps = readonly string[];

const isRecord = (value: unknown): value is Arguments =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Turns arguments as a client would send them into what the resolver would get, so that they make
 * the same keys. Unless `whole`, a required one may be left out if no key reads it.
 */
export function coercedArguments(rule: Rule, given: unknown, whole: boolean): Arguments {
  const read = (rule.entries ?? []).flatMap(({ paths }) =>
    paths.map((path) => [...path.steps, ...(path.inElement ?? [])]),
  );
  const isNeeded = (at: Steps): boolean =>
    whole || read.some((steps) => steps.every((step, index) => step === (at[index] ?? step)));
  const refuse = (at: Steps, cause: string): never => {
    throw new TypeError(`${rule.field}: argument "${at.join(".")}" ${cause}`);
  };

  function coerceAll(
    inputs: readonly (GraphQLArgument | GraphQLInputField)[],
    values: Arguments,
    at: Steps,
  ): Arguments {
    const names = inputs.map(({ name }) => name);
    const unknown = Object.keys(values).find((name) => !names.includes(name));
    if (unknown !== undefined) refuse([...at, unknown], `is unknown. ${nearest(unknown, names)}`);
    const coerced: Record<string, unknown> = {};
    for (const { name, type, defaultValue } of inputs) {
      const here = [...at, name];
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
    if (isListType(nullable) && Array.isArray(value))
      return value.map((item) => coerce(nullable.ofType, item, at));
    return coerceInputValue(value, type, (_path, _value, error) =>
      refuse(at, `is invalid: ${error.message}`),
    );
  }

  if (!isRecord(given)) throw new TypeError(`${rule.field}: the arguments must be an object.`);
  return coerceAll(rule.definition.args, given, []);
}
