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
  /** The client's idempotency key, as it was sent. */
  readonly sentKey: string | undefined;
}

const MAX_KEY_LENGTH = 255;

/** Starts the keys of `idempotentFetch`, each of which also names a click: the tries of one request. */
export const CLICK_PREFIX = "once:";
/** A later click adds ";" and an id of its own, which takes the text past the length of a key. */
const LATER_CLICK = /^(?=.{256,1024}$)(once:[^;]{0,250});/s;

/** The key itself, without the id of a later click. */
export const withoutClickId = (sent: string): string => LATER_CLICK.exec(sent)?.[1] ?? sent;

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
  if (typeof key === "string" && LATER_CLICK.test(key)) return key;
  // A character is at most two UTF-16 units, so an overlong key is refused without being read.
  const fits =
    typeof key === "string" &&
    key !== "" &&
    (key.length <= MAX_KEY_LENGTH || (key.length <= 2 * MAX_KEY_LENGTH && [...key].length <= MAX_KEY_LENGTH));
  if (!fits) throw badInput(`${where} must be a string of 1 to ${MAX_KEY_LENGTH} characters.`);
  return key;
}

/** The idempotency key in the call's arguments or, failing that, the one from `elsewhere`. */
export function sentKeyOf(rule: Rule, args: Arguments, elsewhere: () => unknown): string | undefined {
  if (!rule.idempotency) return undefined;
  const path = rule.idempotencyKey;
  const inArguments = path && valueAt(args, path.steps);
  if (inArguments != null) return checkedKey(inArguments, `Argument "${path?.text}"`);
  const key = elsewhere();
  return key == null ? undefined : checkedKey(key, "The idempotency key");
}

/** A copy of `value` in which `change` has replaced what lies at `steps`; `value` itself if nothing does. */
function changedAt(value: unknown, steps: readonly string[], change: (found: unknown) => unknown): unknown {
  const [step, ...rest] = steps;
  if (step === undefined) return change(value);
  const member = valueAt(value, [step]);
  return member === undefined ? value : { ...(value as object), [step]: changedAt(member, rest, change) };
}

/** The encoding skips an undefined member, so this is as good as deleting it. */
function without(value: unknown, steps: readonly string[]): unknown {
  return changedAt(value, steps, () => undefined);
}

/** The arguments that make a request the same request: all but the ignored ones and the ids that a client makes up. */
export function significantArguments(rule: Rule, args: Arguments): Arguments {
  let rest: unknown = args;
  if (rule.idempotencyKey) rest = without(rest, rule.idempotencyKey.steps);
  if (rule.clientMutationId) rest = without(rest, rule.clientMutationId);
  for (const { steps, inElement } of rule.ignored) {
    rest = inElement
      ? changedAt(
          rest,
          steps,
          (list) => (list as unknown[] | null)?.map((item) => without(item, inElement)) ?? null,
        )
      : without(rest, steps);
  }
  return rest as Arguments;
}
