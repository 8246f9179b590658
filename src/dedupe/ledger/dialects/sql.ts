import type { Statement, Value } from "../driver.js";

type Part = string | number | undefined | Statement;

/**
 * Builds a statement with `?` placeholders. A string becomes a bound value, and so stays text whatever
 * it holds. A number is written out, since drivers disagree on the type of a bound one. Undefined is NULL.
 */
export function sql(pieces: TemplateStringsArray, ...parts: readonly Part[]): Statement {
  return joined(parts, (index) => pieces[index] ?? "");
}

/** The parts, with commas between them. */
export function list(parts: readonly Part[]): Statement {
  return joined(parts, (index) => (index > 0 && index < parts.length ? "," : ""));
}

/** SQL that is written in this library. Never a user's text. */
export function raw(text: string): Statement {
  return { text, values: [] };
}

function joined(parts: readonly Part[], textBefore: (index: number) => string): Statement {
  const values: Value[] = [];
  let text = textBefore(0);
  for (const [index, part] of parts.entries()) {
    if (typeof part === "string") values.push(part);
    else if (typeof part === "object") for (const value of part.values) values.push(value);
    text += typeof part === "object" ? part.text : typeof part === "string" ? "?" : (part ?? "NULL");
    text += textBefore(index + 1);
  }
  return { text, values };
}
