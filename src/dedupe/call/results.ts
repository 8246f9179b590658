import type { Arguments } from "../identity/request.js";
import { fromText, isEnvelope, needsCodec, type Read, toText } from "../results/text.js";
import { valueAt } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { Call } from "./call.js";
import { asReturned } from "./lists.js";
import { isThenable } from "./promises.js";

// A call's result on its way to a record and back. The folder results/ makes and reads the text.

const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

function storedWithout(subject: string, names: readonly string[]): string {
  return `${subject} is stored without ${names.join(", ")}, so a replay lacks that. A member that is not enumerable is kept only if it is no getter, its key is a string or from Symbol.for, and its value can be stored.`;
}

/** The stored text of a value, without the codec. Throws the reason if there is none. */
export function serialized(value: unknown, { classes, emit }: Settings): string {
  const { text, leftOut } = toText(value, classes, undefined, false);
  if (leftOut.length > 0)
    emit({ type: "warning", code: "MEMBER_NOT_STORED", message: storedWithout("A step's value", leftOut) });
  return text;
}

/** The value that `serialized` was given. Throws if this process cannot rebuild it. */
export function deserialized(text: string, { classes }: Settings): unknown {
  return fromText(text, classes).value;
}

/** The text from which `restored` makes an equal result. If there is none, warns and returns undefined. */
export function storable(result: unknown, call: Call): string | undefined {
  const { settings, rule, info } = call;
  const { codec, classes } = settings;
  try {
    if (result instanceof Error) throw new Error("The write succeeded, but a field of its result failed.");
    const data = codec ? codec.encode(asReturned(result), info) : result;
    if (isThenable(data)) {
      Promise.resolve(data).catch(() => {});
      throw new Error("codec.encode must be synchronous.");
    }
    const { text, leftOut } = toText(data, classes, info, codec !== undefined);
    if (leftOut.length > 0)
      call.warn("MEMBER_NOT_STORED", storedWithout(`A result of ${rule.field}`, leftOut));
    return text;
  } catch (error) {
    call.warn(
      "RESULT_NOT_STORED",
      `A result of ${rule.field} cannot be replayed, so its duplicates get DUPLICATE. ${reasonOf(error)} Plain data can always be stored, and the codec option can turn a result into it.`,
    );
    return undefined;
  }
}

function readFor({ settings, rule, args, info }: Call, text: string): Read {
  const echo = rule.clientMutationId
    ? { clientMutationId: valueAt(args, rule.clientMutationId) ?? null }
    : {};
  return fromText(text, settings.classes, { info, echo });
}

/** Whether `restored` can answer this call from the text. An envelope is tried, and warns if it fails. */
export function isRestorable(text: string | undefined, call: Call): boolean {
  if (text === undefined) return false;
  const hasCodec = call.settings.codec !== undefined;
  if (!isEnvelope(text)) return hasCodec || !needsCodec(text);
  try {
    return !readFor(call, text).byCodec || hasCodec;
  } catch (error) {
    call.warn(
      "RESULT_NOT_REPLAYED",
      `A stored result of ${call.rule.field} cannot answer this call, which gets DUPLICATE. ${reasonOf(error)}`,
    );
    return false;
  }
}

/** May return a promise. */
export function restored(text: string, call: Call): unknown {
  const { value, byCodec } = readFor(call, text);
  return byCodec ? call.settings.codec?.decode(value, call.context, call.info) : value;
}

/** A replayed payload with this call's own `clientMutationId`. Never changed in place: a codec may share it. */
export function echoed(result: unknown, { clientMutationId }: Rule, args: Arguments): unknown {
  if (!clientMutationId || typeof result !== "object" || result === null) return result;
  if (Array.isArray(result) || result instanceof Error) return result;
  const copy: object = Object.setPrototypeOf({ ...result }, Object.getPrototypeOf(result));
  // Reads go to the original, which alone has an entity's private fields.
  return new Proxy(copy, {
    has: (_copy, name) => name in result,
    get(_copy, name) {
      if (name === "clientMutationId") return valueAt(args, clientMutationId);
      const value: unknown = Reflect.get(result, name);
      return typeof value === "function" && name !== "constructor" ? value.bind(result) : value;
    },
  });
}
