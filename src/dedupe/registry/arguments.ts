// Turns arguments as a client would send them into what the resolver would get, so that they make the same keys.
import {
  type GraphQLInputType,
  getNullableType,
  isInputObjectType,
  isListType,
  isNonNullType,
} from "graphql";
import type { Arguments } from "../identity/request.js";
import { nearest } from "../nearest.js";
import { badInput } from "../rejections.js";
import { coerceLeaves, defaultOf, type Input, itemsOf } from "../schema/input-values.js";
import { isWithin, stepsOf } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";

type Steps = readonly string[];

interface Coercion {
  /** Whether a required argument must really be there. */
  isNeeded(at: Steps): boolean;
  isDropped(at: Steps): boolean;
  errorOf(message: string): Error;
}

const isRecord = (value: unknown): value is Arguments =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function coerced(rule: Rule, given: unknown, { isNeeded, isDropped, errorOf }: Coercion): Arguments {
  const refuse = (at: Steps, cause: string): never => {
    throw errorOf(`${rule.field}: argument "${at.join(".")}" ${cause}`);
  };

  function coerceAll(inputs: readonly Input[], values: Arguments, at: Steps): Arguments {
    const names = inputs.map(({ name }) => name);
    const unknown = Object.keys(values).find((name) => !names.includes(name));
    if (unknown !== undefined) refuse([...at, unknown], `is unknown. ${nearest(unknown, names)}`);
    const result: Record<string, unknown> = {};
    for (const input of inputs) {
      const { name, type } = input;
      const here = [...at, name];
      if (isDropped(here)) continue;
      const defaultValue = defaultOf(input);
      if (Object.hasOwn(values, name) && values[name] !== undefined)
        result[name] = coerce(type, values[name], here);
      else if (defaultValue !== undefined) result[name] = defaultValue;
      else if (isNonNullType(type) && isNeeded(here)) refuse(here, "is missing.");
    }
    return result;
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

  if (!isRecord(given)) throw errorOf(`${rule.field}: the arguments must be an object.`);
  return coerceAll(rule.definition.args, given, []);
}

/** For naming keys. Unless `whole`, a required argument may be left out if no key reads it. Ignored ones are dropped. */
export function keyArguments(rule: Rule, given: unknown, whole: boolean): Arguments {
  const read = (rule.entries ?? []).flatMap(({ paths }) => paths.map(stepsOf));
  return coerced(rule, given, {
    isNeeded: (at) => whole || read.some((steps) => isWithin(at, steps) || isWithin(steps, at)),
    isDropped: (at) => rule.ignored.some((path) => isWithin(at, stepsOf(path))),
    errorOf: (message) => new TypeError(message),
  });
}

/** For `dedupe.run`. With `hasKey`, the idempotency key came beside the arguments, so its own may be left out. */
export function resolverArguments(rule: Rule, given: unknown, hasKey: boolean): Arguments {
  const keyPath = hasKey ? rule.idempotencyKey?.steps : undefined;
  return coerced(rule, given, {
    isNeeded: (at) => !(keyPath && isWithin(at, keyPath)),
    isDropped: () => false,
    errorOf: badInput,
  });
}
