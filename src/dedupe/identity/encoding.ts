// The output is hashed into keys that outlive releases: see docs/contributing/formats.md before changing it.
import { isNamedLikePassword } from "./passwords.js";

/**
 * The form in which `match: LOOSE` compares strings. Store it in the column of a unique index to
 * make the database agree. Going through upper case makes "ß" meet "SS".
 */
export function looseText(text: string): string {
  return text.normalize("NFKC").toUpperCase().toLowerCase().trim().replace(/\s+/g, " ");
}

export interface Style {
  /** Strings go through `looseText`. */
  readonly loose: boolean;
  /** A null member of an object is left out, like an absent one. */
  readonly nullIsAbsent: boolean;
  /** Replaces the text of a password with a keyed digest of it. */
  readonly conceal?: ((text: string) => string) | undefined;
}

export const EXACT: Style = { loose: false, nullIsAbsent: false };

/** The deepest nesting that is encoded. A cyclic value is refused by this limit too. */
const MAX_DEPTH = 128;

/** Thrown for a value that could share its encoding with a different one. The message names its kind. */
export class Unencodable extends Error {}

/** Printable ASCII without the quote and the backslash, which JSON leaves as it is. */
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** `JSON.stringify`, with a shortcut for plain text. JSON escapes lone surrogates, which UTF-8 would merge into U+FFFD. */
function quoted(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

function encodeMembers(object: Record<string, unknown>, style: Style, depth: number): string {
  let text = "";
  for (const name of Object.keys(object).sort()) {
    const member = object[name];
    if (member === undefined || (member === null && style.nullIsAbsent)) continue;
    text += `${quoted(name)}:${encodeNamed(name, member, style, depth)},`;
  }
  return `{${text}}`;
}

/** Encodes the class instances that custom scalars commonly parse into. */
function encodeInstance(value: object, style: Style, depth: number): string {
  const unordered = (items: Iterable<unknown>): string =>
    Array.from(items, (item) => encode(item, style, depth))
      .sort()
      .join(",");
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new Unencodable("an invalid Date");
    return `Date(${value.getTime()})`;
  }
  if (value instanceof Uint8Array) return `Bytes(${Buffer.from(value).toString("base64")})`;
  if (value instanceof Set) return `Set(${unordered(value)})`;
  if (value instanceof Map) return `Map(${unordered(value)})`;
  // URL, Decimal, ObjectId and the like declare their own text.
  const text: unknown = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : undefined;
  if (typeof text === "string") return `Text(${JSON.stringify(text)})`;
  throw new Unencodable(`an instance of ${value.constructor?.name || "a class"}`);
}

/** The canonical text of a value: equal for equal values, and different for all others. */
export function encode(value: unknown, style: Style, depth = 0): string {
  if (value == null) return "null";
  switch (typeof value) {
    case "string":
      return quoted(style.loose ? looseText(value) : value);
    case "number":
    case "boolean":
      return String(value);
    case "bigint":
      return `${value}n`;
    case "object":
      break;
    default:
      throw new Unencodable(`a ${typeof value}`);
  }
  if (depth >= MAX_DEPTH) throw new Unencodable(`a value nested over ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) {
    let text = "";
    for (const item of value) text += `${encode(item, style, depth + 1)},`;
    return `[${text}]`;
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || prototype === Object.prototype
    ? encodeMembers(value as Record<string, unknown>, style, depth + 1)
    : encodeInstance(value, style, depth + 1);
}

/** `encode` for the value of an argument or a member, whose name may say that it is a password. */
export function encodeNamed(name: string, value: unknown, style: Style, depth = 0): string {
  const text = encode(value, style, depth);
  const mayBeText = value != null && typeof value !== "number" && typeof value !== "boolean";
  return style.conceal && mayBeText && isNamedLikePassword(name) ? `Keyed(${style.conceal(text)})` : text;
}
