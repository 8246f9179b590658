// What the start-up checks find, and how it is put into words: each cause once, however many fields have it.
import type { Warning } from "../events.js";
import { groupedBy } from "../grouped-by.js";

export interface Finding {
  /** "Mutation.createUser", or a name in the `rules` option. Absent if it is about the whole schema. */
  readonly field?: string;
  /** What differs between fields with one cause, such as an argument's path. */
  readonly detail?: string | undefined;
  /** The cause and its remedy. */
  readonly text: string;
  /** Set if one option mends every field with this cause, so that an error need not name them all. */
  readonly needsOption?: boolean;
}

/** A finding in a rule that is well formed, but may not do what its author expects. */
export interface Risk extends Finding {
  readonly code: Warning["code"];
  /** A risk that is certain is a mistake, and any other a warning. */
  readonly isCertain?: boolean;
}

const NAMED_IN_AN_ERROR = 10;

const subjectOf = ({ field = "The schema", detail }: Finding): string =>
  detail ? `${field} (${detail})` : field;

/** A paragraph for each cause. It names at most `limit` further fields that need the same option. */
function paragraphs(findings: readonly Finding[], limit: number): string[] {
  return [...groupedBy(findings, ({ text }) => text)].map(([text, alike]) => {
    const [first, ...others] = new Set(alike.map(subjectOf));
    const named = alike[0].needsOption ? others.slice(0, limit) : others;
    const more = others.length > named.length ? ` and ${others.length - named.length} more` : "";
    return `${first}: ${text}${named.length > 0 ? `\n  The same goes for ${named.join(", ")}${more}.` : ""}`;
  });
}

export function errorListing(mistakes: readonly Finding[]): Error {
  const items = paragraphs(mistakes, NAMED_IN_AN_ERROR);
  const heading = `@dedupe: ${items.length} mistake${items.length > 1 ? "s" : ""} in the schema`;
  return new Error([heading, ...items].join("\n- "));
}

/** One warning for each code. */
export function warningsListing(risks: readonly Risk[]): Warning[] {
  return [...groupedBy(risks, ({ code }) => code)].map(([code, alike]) => {
    const [{ field }] = alike;
    const fields = [...new Set(alike.flatMap((risk) => risk.field ?? []))];
    const message = paragraphs(alike, Infinity).join("\n");
    return { type: "warning", code, message, fields, ...(field && fields.length === 1 && { field }) };
  });
}
