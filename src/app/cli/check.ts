// `graphql-dedupe check`: the library's start-up checks on SDL files, and each field's rule.
import {
  buildSchema,
  coerceInputValue,
  type DirectiveNode,
  type GraphQLDirective,
  type GraphQLSchema,
  getDirectiveValues,
  isObjectType,
  valueFromASTUntyped,
} from "graphql";
import { createDedupe, memoryStore } from "../../dedupe/index.js";
import { byKind, type MergedWarning } from "./notices.js";
import { duration, type Report, table } from "./output.js";
import { defaultSchemaPath, loadSchema } from "./sdl.js";

/** The directive's arguments, with the defaults that its definition gives. The others are null. */
interface Values {
  readonly keys: readonly string[] | null;
  readonly ttlMs: number;
  readonly permanent: boolean;
  readonly onDuplicate: string;
  readonly scope: string | null;
  readonly match: string;
  readonly onOutage: string;
}

interface FieldRule {
  readonly field: string;
  readonly arguments: Values;
  readonly rule: string;
}

/** These depend on a server's options, or the report says as much in its own words. */
const NOT_FOR_SDL: readonly string[] = ["PERMANENT_IN_MEMORY", "IDEMPOTENCY_KEY_IGNORED", "NO_RULES"];

function valuesOf(use: DirectiveNode, definition: GraphQLDirective): Values {
  const defaults = getDirectiveValues(definition, { directives: [{ ...use, arguments: [] }] });
  const values = definition.args.map(({ name, type }) => {
    const written = use.arguments?.find((argument) => argument.name.value === name);
    return [
      name,
      written ? coerceInputValue(valueFromASTUntyped(written.value), type) : (defaults?.[name] ?? null),
    ];
  });
  return Object.fromEntries(values);
}

function rulesOf(guarded: GraphQLSchema, typeDefs: string): FieldRule[] {
  const definition = buildSchema(typeDefs).getDirective("dedupe") as GraphQLDirective;
  const types = Object.values(guarded.getTypeMap()).filter(isObjectType);
  return types.flatMap((type) =>
    Object.values(type.getFields()).flatMap(({ name, astNode, description }) => {
      const use = astNode?.directives?.find((directive) => directive.name.value === "dedupe");
      if (!use) return [];
      // `apply` has put the rule after the field's own description.
      const rule = description?.slice(astNode?.description?.value.length).trim() ?? "";
      return { field: `${type.name}.${name}`, arguments: valuesOf(use, definition), rule };
    }),
  );
}

function rowOf({ field, arguments: values }: FieldRule): string[] {
  return [
    field,
    values.keys ? values.keys.join(" | ") || "(the field)" : "(the request)",
    values.permanent ? "permanent" : duration(values.ttlMs),
    values.scope ?? (values.keys ? "GLOBAL" : "CALLER"),
    values.match,
    values.onDuplicate,
    values.onOutage,
  ];
}

/** Indents a paragraph, and breaks it into lines of about 100 characters. */
function indented(text: string): string {
  return text.replace(/(.{1,100}|\S+)(?: |$)/g, "  $1\n").trimEnd();
}

/** The table of fields, then each distinct rule in words under the fields that have it. */
function rulesAsText(fields: readonly FieldRule[]): string[] {
  if (fields.length === 0) return ["No field carries @dedupe."];
  const fieldsByRule = new Map<string, string[]>();
  for (const { field, rule } of fields) fieldsByRule.set(rule, [...(fieldsByRule.get(rule) ?? []), field]);
  return [
    table(["Field", "Keys", "Window", "Scope", "Match", "On duplicate", "On outage"], fields.map(rowOf)),
    ...Array.from(
      fieldsByRule,
      ([rule, names]) => `${indented(names.join(", ")).replace(/^ +/gm, "")}\n${indented(rule)}`,
    ),
  ];
}

/** Below its first line a message has lists of names, and source code, which is indented further and stays whole. */
function withListsWrapped(message: string): string {
  const [head, ...rest] = message.split("\n");
  return [head, ...rest.map((line) => (line.startsWith("    ") ? line : indented(line.trim())))].join("\n");
}

function warningAsText({ code, message }: { code: string; message: string }): string {
  return `Warning (${code}): ${withListsWrapped(message)}`;
}

export async function check(paths: readonly string[]): Promise<Report> {
  const warnings: MergedWarning[] = [];
  const mistakes: string[] = [];
  let fields: FieldRule[] = [];
  const dedupe = createDedupe({
    store: memoryStore(),
    // SDL cannot tell which options its server passes, or which store. Under this mode, a
    // field that needs one, such as isFailure, gets a warning that shows it.
    mode: "observe",
    caller: () => "check",
    authorize: false,
    idempotencyKey: () => undefined,
    onEvent(event) {
      if (event.type !== "warning" || NOT_FOR_SDL.includes(event.code)) return;
      const { code, message } = event;
      // No option mends this one.
      if (code === "GROUP_SHARES_NO_KEY") mistakes.push(message);
      else warnings.push({ code, message, fields: event.fields ?? [] });
    },
  });
  try {
    const loaded = loadSchema(paths.length > 0 ? paths : [defaultSchemaPath()]);
    warnings.push(...byKind(loaded.warnings));
    mistakes.push(...loaded.mistakes);
    fields = rulesOf(dedupe.apply(loaded.schema), dedupe.typeDefs);
  } catch (error) {
    // `apply` lists its mistakes under one heading.
    const { message } = error as Error;
    mistakes.push(...(message.startsWith("@dedupe:") ? message.split("\n- ").slice(1) : [message]));
  } finally {
    await dedupe.close();
  }

  const failed = mistakes.length > 0;
  const findings = [
    ...warnings.map(warningAsText),
    ...mistakes.map((mistake) => `Mistake: ${withListsWrapped(mistake)}`),
  ];
  const text = [...(failed ? [] : rulesAsText(fields)), findings.join("\n")].filter(Boolean).join("\n\n");
  return { json: { fields, warnings, mistakes }, text, failed };
}
