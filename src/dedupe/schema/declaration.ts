import { inspect } from "node:util";
import {
  buildSchema,
  GRAPHQL_MAX_INT,
  type GraphQLDirective,
  type GraphQLField,
  valueFromASTUntyped,
} from "graphql";
import { nearest } from "../nearest.js";
import { typeDefs } from "./directive.js";
import { coerceLeaves, defaultOf } from "./input-values.js";
import { markOf } from "./marks.js";
import type { Complain } from "./mistakes.js";

export type Field = GraphQLField<unknown, unknown>;

type Arguments = Readonly<Record<string, unknown>>;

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
}

let definition: GraphQLDirective | undefined;

/** This release's definition of the directive. A schema may hold an older one, or none. */
export function directiveDefinition(): GraphQLDirective {
  definition ??= buildSchema(typeDefs).getDirective("dedupe") as GraphQLDirective;
  return definition;
}

/** Code-first builders put directives in extensions, as a list or as a map by name. */
function usesInExtensions(field: Field): Arguments[] {
  // Left by the decorator of /nestjs.
  if (field.extensions?.graphqlDedupeDecorator) return [field.extensions.graphqlDedupeDecorator as Arguments];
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
