// The directive: its definition, the places where a schema may hold it, and the reading of its arguments.
import { inspect } from "node:util";
import { buildSchema, GRAPHQL_MAX_INT, type GraphQLDirective, valueFromASTUntyped } from "graphql";
import { decoratorArgumentsOf } from "../hosts/nestjs.js";
import { nearest } from "../nearest.js";
import { coerceLeaves, defaultOf } from "./input-values.js";
import { markOf } from "./marks.js";
import type { Complain, Field } from "./paths.js";

/** The directive's definition. A test keeps the shipped directive.graphql equal to it. */
export const typeDefs: string = `"Stops duplicate calls to a mutation before they reach its resolver."
directive @dedupe(
  """
  Each entry is one key: argument paths joined by commas, such as "name,age", "address.zip" or
  "showId,seatIds[]". A call takes all of its keys or none. Omitted: the request itself is the key.
  Empty: one key for the whole field. "from as account" names a value, so that it meets the other
  values of that name.
  """
  keys: [String!]
  "How long a success keeps blocking, in milliseconds. 0 blocks only while the resolver runs."
  ttlMs: Int! = 30000
  "In place of ttlMs: a success blocks until its keys are forgotten."
  permanent: Boolean! = false
  "What a repeat of the same request gets."
  onDuplicate: DedupeAction! = REJECT
  "How long a call queues behind a running one. Default: 5000 for a call that can be replayed, else 0."
  waitMs: Int
  "Path of the argument that may carry the client's idempotency key."
  idempotencyKey: String
  "Whose calls can collide. Default: GLOBAL with keys, else CALLER."
  scope: DedupeScope
  "How the strings in keys are compared."
  match: DedupeMatch! = EXACT
  "Fields that name the same group share their equal keys."
  group: String
  "What a call gets when the lock store cannot answer."
  onOutage: DedupeOutage! = REJECT
  "Replaces the text of a duplicate's rejection."
  message: String
  "Paths that are no part of the request, such as a captcha or an upload. A retry may differ in them."
  ignore: [String!]
  "Takes the client's idempotency key from the request, such as from a header. It needs no argument."
  idempotency: DedupeIdempotency
) on FIELD_DEFINITION

"What a repeat of the same request gets."
enum DedupeAction {
  "A DUPLICATE error."
  REJECT
  "The first call's result."
  REPLAY
}

"Whose calls can collide."
enum DedupeScope {
  "Those of all callers."
  GLOBAL
  "Only those of one caller."
  CALLER
}

"How the strings in keys are compared."
enum DedupeMatch {
  "Character by character."
  EXACT
  "Ignoring letter case, extra white space and Unicode compatibility forms."
  LOOSE
}

"What a call gets when the lock store cannot answer."
enum DedupeOutage {
  "A retryable DEDUPE_UNAVAILABLE error."
  REJECT
  "The resolver runs. Safe only with a unique index or the ledger behind it."
  PROCEED
}

"Whether a call must send an idempotency key."
enum DedupeIdempotency {
  "A call may send one."
  OPTIONAL
  "A call without one gets an IDEMPOTENCY_KEY_REQUIRED error."
  REQUIRED
  "The field takes none, and ignores one that the request has."
  NONE
}
`;

export type Arguments = Readonly<Record<string, unknown>>;

/** The directive's arguments on one field, with defaults filled in. */
export interface Declaration {
  readonly keys?: readonly string[];
  readonly ttlMs: number;
  readonly permanent: boolean;
  readonly onDuplicate: "REJECT" | "REPLAY";
  readonly waitMs?: number;
  readonly idempotencyKey?: string;
  readonly scope?: "GLOBAL" | "CALLER";
  readonly match: "EXACT" | "LOOSE";
  readonly group?: string;
  readonly onOutage: "REJECT" | "PROCEED";
  readonly message?: string;
  readonly ignore?: readonly string[];
  readonly idempotency?: "OPTIONAL" | "REQUIRED" | "NONE";
}

let definition: GraphQLDirective | undefined;

/** This release's definition of the directive. A schema may hold an older one, or none. */
export function directiveDefinition(): GraphQLDirective {
  definition ??= buildSchema(typeDefs).getDirective("dedupe") as GraphQLDirective;
  return definition;
}

/** Code-first builders put directives in extensions, as a list or as a map by name. */
function usesInExtensions(field: Field): Arguments[] {
  const decorated = decoratorArgumentsOf(field);
  if (decorated) return [decorated];
  const directives = field.extensions?.directives as
    | readonly { name: string; args?: Arguments }[]
    | { dedupe?: Arguments | Arguments[] }
    | undefined;
  if (!directives) return [];
  if (!("length" in directives)) return [directives.dedupe ?? []].flat();
  return directives.filter(({ name }) => name === "dedupe").map(({ args }) => args ?? {});
}

/** The arguments of each `@dedupe` on a field, as written. */
export function usesOn(field: Field): Arguments[] {
  const inExtensions = usesInExtensions(field);
  if (inExtensions.length > 0) return inExtensions;
  const inSdl = (field.astNode?.directives ?? [])
    .filter(({ name }) => name.value === "dedupe")
    .map((use) =>
      Object.fromEntries(use.arguments?.map((arg) => [arg.name.value, valueFromASTUntyped(arg.value)]) ?? []),
    );
  const hidden = markOf(field)?.written;
  return inSdl.length === 0 && hidden ? [hidden] : inSdl;
}

export const hasDirective = (field: Field): boolean => usesOn(field).length > 0;

function whyInvalid(name: string, value: unknown, error: Error): string {
  if (!name.endsWith("Ms") || typeof value !== "number" || value <= GRAPHQL_MAX_INT)
    return `${name}: Invalid value ${inspect(value)}: ${error.message}`;
  const longer =
    name === "ttlMs"
      ? " To block for longer, use permanent: true, and forget the keys when they are due."
      : "";
  return `${name} is ${value}, but its ceiling is ${GRAPHQL_MAX_INT} (24.8 days), the largest GraphQL Int.${longer}`;
}

/**
 * Checks written arguments against our own definition, since graphql-js validates no directive
 * values in SDL and a code-first schema may hold no definition. A bad value falls back to its
 * default, so that the other checks can still run.
 */
export function declarationOf(written: Arguments, complain: Complain): Declaration {
  const definedArguments = directiveDefinition().args;
  const names = definedArguments.map(({ name }) => name);
  for (const name of Object.keys(written)) {
    if (!names.includes(name)) complain(`@dedupe has no argument "${name}". ${nearest(name, names)}`);
  }
  const values: Record<string, unknown> = {};
  for (const argument of definedArguments) {
    const { name, type } = argument;
    values[name] = defaultOf(argument);
    if (written[name] === undefined) continue;
    try {
      values[name] = coerceLeaves(written[name], type) ?? undefined;
    } catch (error) {
      complain(whyInvalid(name, written[name], error as Error));
    }
  }
  if (values.permanent && written.ttlMs !== undefined) {
    complain("permanent and ttlMs contradict each other. Keep one of them.");
  }
  return values as unknown as Declaration;
}
