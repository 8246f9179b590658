// A call's result on its way to a record and back. The folder results/ makes and reads the text.
import { warn } from "../engine/reporting.js";
import { synchronous } from "../promises.js";
import { fromText, isEnvelope, needsCodec, type Read, storedWithout, toText } from "../results/text.js";
import { valueAt } from "../schema/paths.js";
import { asReturned, type FieldCall } from "./resolution.js";

const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function store(call: FieldCall, result: unknown): string | undefined {
  const { settings, rule, info } = call;
  const { codec, classes } = settings;
  try {
    if (result instanceof Error) throw new Error("The write succeeded, but a field of its result failed.");
    const data = synchronous(codec ? codec.encode(asReturned(result), info) : result, "codec.encode");
    const { text, leftOut } = toText(data, classes, info, codec !== undefined);
    if (leftOut.length > 0)
      warn(call, "MEMBER_NOT_STORED", storedWithout(`A result of ${rule.field}`, leftOut));
    return text;
  } catch (error) {
    warn(
      call,
      "RESULT_NOT_STORED",
      `A result of ${rule.field} cannot be replayed, so its duplicates get DUPLICATE. ${reasonOf(error)} Plain data can always be stored, and the codec option can turn a result into it.`,
    );
    return undefined;
  }
}

function readFor({ settings, rule, args, info }: FieldCall, text: string): Read {
  const echo = rule.clientMutationId
    ? { clientMutationId: valueAt(args, rule.clientMutationId) ?? null }
    : {};
  return fromText(text, settings.classes, { info, echo });
}

/** Whether the text can answer this call. An envelope is tried, and warns if it fails. */
function canRestore(call: FieldCall, text: string): boolean {
  const hasCodec = call.settings.codec !== undefined;
  if (!isEnvelope(text)) return hasCodec || !needsCodec(text);
  try {
    return !readFor(call, text).byCodec || hasCodec;
  } catch (error) {
    warn(
      call,
      "RESULT_NOT_REPLAYED",
      `A stored result of ${call.rule.field} cannot answer this call, which gets DUPLICATE. ${reasonOf(error)}`,
    );
    return false;
  }
}

export function restorer(call: FieldCall, text: string): (() => unknown) | undefined {
  if (!canRestore(call, text)) return undefined;
  return () => {
    const { value, byCodec } = readFor(call, text);
    return byCodec ? call.settings.codec?.decode(value, call.context, call.info) : value;
  };
}

/** A replayed payload with this call's own `clientMutationId`. Never changed in place: a codec may share it. */
export function withClientMutationId(
  { rule: { clientMutationId }, args }: FieldCall,
  result: unknown,
): unknown {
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
