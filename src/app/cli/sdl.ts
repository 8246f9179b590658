// Builds a schema from SDL files, even if some of its types and directives are defined elsewhere.
import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { mergeTypeDefs } from "@graphql-tools/merge";
import {
  type ASTNode,
  buildASTSchema,
  concatAST,
  type DocumentNode,
  type GraphQLSchema,
  getLocation,
  introspectionTypes,
  isTypeDefinitionNode,
  isTypeExtensionNode,
  Kind,
  parse,
  Source,
  specifiedScalarTypes,
  visit,
} from "graphql";
import { suggestionList } from "graphql/jsutils/suggestionList.js";
import { readEnvironment } from "../environment.js";
import { readTextFile } from "../text-file.js";
import type { Notice } from "./notices.js";

export interface LoadedSchema {
  readonly schema: GraphQLSchema;
  /** What a server would refuse before the library sees the schema. */
  readonly mistakes: string[];
  readonly warnings: Notice[];
}

const SDL_FILE = /\.(graphqls?|gql)$/i;

function filesAt(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    throw new Error(`${path}: no such file. Name your schema's files, or a folder that holds them.`);
  if (!stats.isDirectory()) return [path];
  return readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
    const wanted = entry.isDirectory() ? !/^(\.|node_modules$)/.test(entry.name) : SDL_FILE.test(entry.name);
    return wanted ? filesAt(join(path, entry.name)) : [];
  });
}

function parseFile(path: string): DocumentNode {
  const source = new Source(readTextFile(path), path);
  try {
    return parse(source);
  } catch (error) {
    // A syntax error's message lacks the file and the line, which its text has.
    throw new Error(String(error));
  }
}

function placeOf({ loc }: ASTNode): string {
  return loc ? `${loc.source.name}:${getLocation(loc.source, loc.start).line}` : "";
}

function undefinedTypes(document: DocumentNode): string[] {
  const used = new Set<string>();
  visit(document, { NamedType: ({ name }) => void used.add(name.value) });
  for (const { name } of [...specifiedScalarTypes, ...introspectionTypes]) used.delete(name);
  for (const node of document.definitions) {
    if (isTypeDefinitionNode(node) || isTypeExtensionNode(node)) used.delete(node.name.value);
  }
  return [...used];
}

/** Finds a misplaced or misspelt `@dedupe`. The schema is built without validation, which would let both pass. */
function strayDirectives(document: DocumentNode): Omit<LoadedSchema, "schema"> {
  const mistakes: string[] = [];
  const warnings: Notice[] = [];
  visit(document, {
    Directive(node, _key, _parent, _path, ancestors) {
      const name = node.name.value;
      if (name !== "dedupe" && suggestionList(name, ["dedupe"]).length > 0) {
        const subject = `${placeOf(node)}: @${name}`;
        warnings.push({ code: "MISSPELT_DIRECTIVE", subject, text: "guards nothing. Did you mean @dedupe?" });
      }
      if (name === "dedupe" && (ancestors.at(-1) as ASTNode).kind !== Kind.FIELD_DEFINITION) {
        mistakes.push(`${placeOf(node)}: @dedupe belongs on a mutation field, after its type.`);
      }
    },
  });
  return { mistakes, warnings };
}

/** Reads only SCHEMA_PATH, since the other settings may be those of a different application. */
export function defaultSchemaPath(): string {
  return readEnvironment().SCHEMA_PATH?.trim() || "schema.graphql";
}

/** `paths` are files, or folders to search for them. */
export function loadSchema(paths: readonly string[]): LoadedSchema {
  const files = [...new Map(paths.flatMap(filesAt).map((file) => [resolve(file), file])).values()];
  if (files.length === 0)
    throw new Error(`There is no .graphql, .graphqls or .gql file in ${paths.join(", ")}.`);
  const document = concatAST(files.map(parseFile));
  const { mistakes, warnings } = strayDirectives(document);

  const missing = undefinedTypes(document);
  if (missing.length > 0) {
    const text = `Not defined in these files, and taken for scalars: ${missing.join(", ")}.`;
    warnings.push({ code: "UNDEFINED_TYPES", text });
  }
  // A federated subgraph may extend a type that it never defines.
  const merged = mergeTypeDefs([document, ...missing.map((name) => `scalar ${name}`)], {
    convertExtensions: true,
  });
  return { schema: buildASTSchema(merged, { assumeValid: true }), mistakes, warnings };
}
