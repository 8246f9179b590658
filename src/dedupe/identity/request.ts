import type { GraphQLResolveInfo } from "graphql";
import { badInput } from "../rejections.js";
import { valueAt } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";

export type Arguments = Readonly<Record<string, unknown>>;

/** Everything that a call's keys are made from. */
export interface Request {
  readonly args: Arguments;
  readonly caller: string | undefined;
  /** Makes every key of the call private to one tenant. Undefined when the keys are shared. */
  readonly tenant?: string | undefined;
  /** The client's idempotency key. */
  readonly sentKey: string | undefined;
}

const MAX_KEY_LENGTH = 255;

/** A caller's id as text, so that 7 and "7" are one caller; undefined for a guest. */
export function callerText(caller: unknown, who: "caller" | "tenant" = "caller"): string | undefined {
  if (caller === 0 || caller === 0n) return "0";
  if (!caller) return undefined;
  if (typeof caller === "string" || typeof caller === "number" || typeof caller === "bigint")
    return String(caller);
  throw new TypeError(
    `graphql-dedupe: a ${who} must be a string or a number, but is of type ${typeof caller}.`,
  );
}

function checkedKey(key: unknown, where: string): string {
  // A character is at most two UTF-16 units, so an overlong key is refused without being read.
  const fits =
    typeof key === "string" &&
    key !== "" &&
    key.length <= 2 * MAX_KEY_LENGTH &&
    [...key].length <= MAX_KEY_LENGTH;
  if (!fits) throw badInput(`${where} must be a string of 1 to ${MAX_KEY_LENGTH} characters.`);
  return key;
}

/** The idempotency key in the call's arguments or, failing that, the one from `elsewhere`. */
export function sentKeyOf(rule: Rule, args: Arguments, elsewhere: () => unknown): string | undefined {
  if (!rule.idempotencyKey) return undefined;
  const inArguments = valueAt(args, rule.idempotencyKey.steps);
  if (inArguments != null) return checkedKey(inArguments, `Argument "${rule.idempotencyKey.text}"`);
  const key = elsewhere();
  return key == null ? undefined : checkedKey(key, "The idempotency key");
}

/** By execution: executors make one `variableValues` object for each, while contexts may be shared. */
const firstUses = new WeakMap<object, Map<Rule, GraphQLResolveInfo["path"]>>();

/** One header cannot name two calls: the second would be answered with the first one's result. */
export function assertOnlyUseInOperation(rule: Rule, info: GraphQLResolveInfo): void {
  const uses = firstUses.get(info.variableValues) ?? new Map<Rule, GraphQLResolveInfo["path"]>();
  if ((uses.get(rule) ?? info.path) !== info.path) {
    throw badInput(
      `The request's idempotency key covers one call to ${info.fieldName}. Give each call its own in "${rule.idempotencyKey?.text}".`,
    );
  }
  firstUses.set(info.variableValues, uses.set(rule, info.path));
}

function without(value: unknown, [step, ...rest]: readonly string[]): unknown {
  if (step === undefined) return undefined;
  if (value == null) return value;
  return { ...value, [step]: without(valueAt(value, [step]), rest) };
}

/** The arguments that make a request the same request: all but those that name the attempt. */
export function significantArguments(rule: Rule, args: Arguments): Arguments {
  let rest: unknown = args;
  for (const steps of [rule.idempotencyKey?.steps, rule.clientMutationId]) {
    if (steps && valueAt(rest, steps) !== undefined) rest = without(rest, steps);
  }
  return rest as Arguments;
}
