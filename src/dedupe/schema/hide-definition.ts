// `hideDefinition`: takes the directive out of everything that a schema shows to clients and gateways.
import {
  type ASTNode,
  defaultFieldResolver,
  type GraphQLSchema,
  getNamedType,
  isEnumType,
  isObjectType,
  parse,
  print,
  visit,
} from "graphql";
import { servesSubgraphSdl } from "../hosts/federation.js";
import { copySchema, type FieldChange } from "./copy-schema.js";
import { directiveDefinition } from "./directive.js";
import { wasGuarded } from "./marks.js";
import type { Field } from "./paths.js";

const dropIfDedupe = ({ name }: { name: { value: string } }): null | undefined =>
  name.value === "dedupe" ? null : undefined;

function withoutDirective<Node extends ASTNode>(node: Node): Node {
  return visit(node, { Directive: dropIfDedupe, DirectiveDefinition: dropIfDedupe });
}

/** Tools that print applied directives would otherwise print one that has no definition. */
function withoutUse({ astNode, extensions }: Field): FieldChange {
  const kept = Object.assign(Object.create(null), extensions);
  if (Array.isArray(kept.directives)) {
    kept.directives = kept.directives.filter(({ name }: { name: string }) => name !== "dedupe");
  } else if (kept.directives) {
    const { dedupe: _, ...others } = kept.directives;
    kept.directives = others;
  }
  return { astNode: astNode && withoutDirective(astNode), extensions: kept };
}

/** The SDL without the directive, and without those of its enums that nothing else uses. */
function sdlWithoutDirective(sdl: string, enums: readonly string[]): string {
  const document = withoutDirective(parse(sdl));
  const unused = new Set(enums);
  visit(document, { NamedType: ({ name }) => void unused.delete(name.value) });
  return print(
    visit(document, { EnumTypeDefinition: ({ name }) => (unused.has(name.value) ? null : undefined) }),
  );
}

/** Takes the directive out of the SDL that a federated subgraph serves to its gateway. */
function federationSdlChange(field: Field, enums: readonly string[]): FieldChange {
  const { resolve = defaultFieldResolver } = field;
  let latest: { sdl: string; hidden: string } | undefined;
  return {
    async resolve(...call) {
      const sdl = await resolve(...call);
      if (typeof sdl !== "string") return sdl;
      if (latest?.sdl !== sdl) latest = { sdl, hidden: sdlWithoutDirective(sdl, enums) };
      return latest.hidden;
    },
  };
}

/** A copy of a guarded schema without the directive's definition, its uses and its enums. */
export function withoutDefinition(schema: GraphQLSchema): GraphQLSchema {
  const enums = directiveDefinition()
    .args.map(({ type }) => getNamedType(type))
    .filter(isEnumType)
    .map(({ name }) => name);
  const types = Object.values(schema.getTypeMap());
  const changes = new Map<Field, FieldChange>();
  for (const type of types.filter(isObjectType)) {
    for (const field of Object.values(type.getFields())) {
      if (wasGuarded(field)) changes.set(field, withoutUse(field));
      if (servesSubgraphSdl(type.name, field.name)) changes.set(field, federationSdlChange(field, enums));
    }
  }
  const copy = copySchema(schema, changes, {
    directives: schema.getDirectives().filter(({ name }) => name !== "dedupe"),
    // The constructor adds back any of these enums that a field or an argument uses.
    types: types.filter((type) => !isEnumType(type) || !enums.includes(type.name)),
  });
  // A type's own syntax tree holds its fields too. Types with a guarded field are copies, so the original is safe.
  for (const type of Object.values(copy.getTypeMap()).filter(isObjectType)) {
    if (!Object.values(type.getFields()).some(wasGuarded)) continue;
    type.astNode &&= withoutDirective(type.astNode);
    type.extensionASTNodes = type.extensionASTNodes.map(withoutDirective);
  }
  return copy;
}
