// A call's result on its way to a record and back. The folder results/ makes and reads the text.
import { warn } from "../engine/reporting.js";
import { laterInterceptorsOf } from "../hosts/interceptors.js";
import { newOwner } from "../owner.js";
import { synchronous } from "../promises.js";
import { isAmong } from "../results/absent.js";
import { decrypted, encrypted } from "../results/encryption.js";
import { fromText, type Read, storedWithout, toText } from "../results/text.js";
import { valueAt } from "../schema/paths.js";
import { asReturned, type FieldCall } from "./resolution.js";

const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

const callIds = new WeakMap<FieldCall, string>();

function idOf(call: FieldCall): string | undefined {
  if (!callIds.has(call)) callIds.set(call, newOwner());
  return callIds.get(call);
}

export function store(call: FieldCall, result: unknown): string | undefined {
  const { settings, rule, info } = call;
  const { codec, classes, resultKey } = settings;
  try {
    if (result instanceof Error) throw new Error("The write succeeded, but a field of its result failed.");
    const data = synchronous(codec ? codec.encode(asReturned(result), info) : result, "codec.encode");
    const { text, leftOut } = toText(data, classes, info, codec !== undefined, {
      absent: codec ? undefined : settings.plainFields.absentFrom(data, rule.field, info),
      raw: laterInterceptorsOf(info)?.gaveUp || undefined,
      callId: settings.ledger && rule.ttlMs === Infinity ? idOf(call) : undefined,
    });
    if (leftOut.length > 0)
      warn(call, "MEMBER_NOT_STORED", storedWithout(`A result of ${rule.field}`, leftOut));
    return resultKey ? encrypted(text, resultKey) : text;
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
  const read = fromText(decrypted(text, settings.resultKey), settings.classes, { info, echo });
  if (read.byCodec && !settings.codec) throw new Error("A codec stored it, and there is no codec option.");
  if (!read.absent) return read;
  const expected = [...read.absent, ...Object.keys(echo)];
  const unloaded = settings.plainFields
    .absentFrom(read.value, rule.field, info)
    ?.find((path) => !isAmong(expected, path));
  if (unloaded)
    throw new Error(`It lacks ${unloaded}, which the first call did not select. Return the whole row.`);
  return read;
}

/** Undefined, with a warning, if the text cannot answer this call. */
export function restorer(call: FieldCall, text: string): (() => unknown) | undefined {
  const { settings, context, info } = call;
  try {
    const { value, byCodec, raw } = readFor(call, text);
    const decoded = (): unknown => (byCodec ? settings.codec?.decode(value, context, info) : value);
    const interceptors = raw && laterInterceptorsOf(info);
    return interceptors ? async () => interceptors.pass(await decoded()) : decoded;
  } catch (error) {
    warn(
      call,
      "RESULT_NOT_REPLAYED",
      `A stored result of ${call.rule.field} cannot answer this call, which gets DUPLICATE. ${reasonOf(error)}`,
    );
    return undefined;
  }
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
