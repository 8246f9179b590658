import { parse, stringify } from "devalue";
import type { Arguments } from "../identity/request.js";
import { valueAt } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { Call } from "./call.js";
import { isThenable } from "./promises.js";

// The text made here is a stored format: see docs/formats.md before changing it.

const MAX_BYTES = 1024 * 1024;

/** Starts what a codec made, since records outlive the deploy that adds or removes one. */
const CODEC_MARK = "c";

/** devalue would store a subclass of these as its base class. */
const BASE_CLASSES = [Array, Date, Map, Set];

const REDUCERS = {
  Buffer: (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return false;
    const prototype: unknown = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) return false;
    if (BASE_CLASSES.some((base) => value instanceof base && prototype !== base.prototype)) {
      throw new Error(`Cannot store an instance of ${value.constructor.name}`);
    }
    return Buffer.isBuffer(value) && [value.toString("base64")];
  },
};

const REVIVERS = { Buffer: ([base64]: [string]): Buffer => Buffer.from(base64, "base64") };

/** UTF-8 would turn each into U+FFFD. */
function escapeLoneSurrogates(text: string): string {
  return text.isWellFormed()
    ? text
    : text.replace(/\p{Surrogate}/gu, (unit) => JSON.stringify(unit).slice(1, -1));
}

/** The stored text of a value, without the codec. Throws the reason if there is none. */
export function serialized(value: unknown, _settings: Settings): string {
  const text = escapeLoneSurrogates(stringify(value, REDUCERS));
  if (Buffer.byteLength(text) > MAX_BYTES) throw new Error("It is over 1 MiB");
  return text;
}

/** The value that `serialized` was given. Throws if this process cannot rebuild it. */
export function deserialized(text: string, _settings: Settings): unknown {
  return parse(text, REVIVERS);
}

/** The text from which `restored` makes an equal result. If there is none, warns and returns undefined. */
export function storable(result: unknown, call: Call): string | undefined {
  const { codec } = call.settings;
  try {
    const data = codec ? codec.encode(result, call.info) : result;
    if (isThenable(data)) {
      Promise.resolve(data).catch(() => {});
      throw new Error("codec.encode must be synchronous");
    }
    const text = serialized(data, call.settings);
    return codec ? CODEC_MARK + text : text;
  } catch (error) {
    call.warn(
      "RESULT_NOT_STORED",
      `A result of ${call.rule.field} cannot be replayed, so its duplicates get DUPLICATE. Return plain data or set the codec option. ${String(error)}`,
    );
    return undefined;
  }
}

export function isRestorable(text: string | undefined, { settings }: Call): boolean {
  return text !== undefined && (settings.codec !== undefined || !text.startsWith(CODEC_MARK));
}

/** May return a promise. */
export function restored(text: string, { settings: { codec }, context, info }: Call): unknown {
  if (!text.startsWith(CODEC_MARK)) return parse(text, REVIVERS);
  return codec?.decode(parse(text.slice(CODEC_MARK.length), REVIVERS), context, info);
}

/** A replayed payload with this call's own `clientMutationId`. Never changed in place: a codec may share it. */
export function echoed(result: unknown, { clientMutationId }: Rule, args: Arguments): unknown {
  if (!clientMutationId || typeof result !== "object" || result === null) return result;
  if (Array.isArray(result) || result instanceof Error) return result;
  const copy: object = Object.setPrototypeOf({ ...result }, Object.getPrototypeOf(result));
  // Reads go to the original, which alone has an entity's private fields.
  return new Proxy(copy, {
    get(_copy, name) {
      if (name === "clientMutationId") return valueAt(args, clientMutationId);
      const value: unknown = Reflect.get(result, name);
      return typeof value === "function" && name !== "constructor" ? value.bind(result) : value;
    },
  });
}
