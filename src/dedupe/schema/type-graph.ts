// What a schema's types lead to, and so where the directive may stand. Each walk visits a type once.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  isAbstractType,
  isInterfaceType,
  isObjectType,
  isUnionType,
} from "graphql";
import { type Field, inputsOf } from "./paths.js";

type Types = Iterable<GraphQLNamedType>;
/** One step through the graph. */
type Next = (type: GraphQLNamedType) => Types;

/** The fields of an object type or an interface; none for any other type. */
export const fieldsOf = (type: unknown): Field[] =>
  isObjectType(type) || isInterfaceType(type) ? Object.values(type.getFields()) : [];

/** The roots, and every type that `next` leads to from them. */
function reachable(roots: Types, next: Next): Set<GraphQLNamedType> {
  const reached = new Set(roots);
  // A Set's iterator also visits the items that are added during the loop.
  for (const type of reached) for (const other of next(type)) reached.add(other);
  return reached;
}

/** The step back: from a type to those of `types` from which `next` leads to it. */
function reversed(types: Types, next: Next): Next {
  const sources = new Map<GraphQLNamedType, Set<GraphQLNamedType>>();
  for (const type of types) {
    for (const target of next(type))
      sources.set(target, (sources.get(target) ?? new Set<GraphQLNamedType>()).add(type));
  }
  return (type) => sources.get(type) ?? [];
}

/** The types of a type's fields, its interfaces and its union members. Argument types are left out. */
function mentionedBy(type: GraphQLNamedType): Types {
  if (isUnionType(type)) return type.getTypes();
  const fieldTypes = [...fieldsOf(type), ...inputsOf(type)].map((field) => getNamedType(field.type));
  return "getInterfaces" in type ? [...type.getInterfaces(), ...fieldTypes] : fieldTypes;
}

/** The targets, and every type whose definition leads to one of them. */
export function typesLeadingTo(schema: GraphQLSchema, targets: Types): Set<GraphQLNamedType> {
  return reachable(targets, reversed(Object.values(schema.getTypeMap()), mentionedBy));
}

/** The types that an operation can select directly below a value of this type. */
function typesBelow(schema: GraphQLSchema, type: GraphQLNamedType): readonly GraphQLNamedType[] {
  return isAbstractType(type)
    ? schema.getPossibleTypes(type)
    : fieldsOf(type).map((field) => getNamedType(field.type));
}

function typesUnder(schema: GraphQLSchema, root: GraphQLNamedType | null | undefined): Set<GraphQLNamedType> {
  return reachable(root ? [root] : [], (type) => typesBelow(schema, type));
}

/** The types that a query can reach: a schema's records, as opposed to its payloads and namespaces. */
export const typesInQueries = (schema: GraphQLSchema): Set<GraphQLNamedType> =>
  typesUnder(schema, schema.getQueryType());

/** Another type's field that takes arguments, and so may select what the fields of `parent` act on. */
function ancestorWithArguments(parent: GraphQLNamedType, typesAbove: Next): string | undefined {
  const above = reachable([parent], typesAbove);
  for (const owner of above) {
    if (owner === parent || !isObjectType(owner)) continue;
    const field = fieldsOf(owner).find(({ args, type }) => args.length > 0 && above.has(getNamedType(type)));
    if (field) return `${owner.name}.${field.name}`;
  }
  return undefined;
}

/** Walks the schema once, and returns a function that says why a type's fields cannot be guarded, if so. */
export function placementCheck(schema: GraphQLSchema): (parent: GraphQLNamedType) => string | undefined {
  const inQueries = typesInQueries(schema);
  const inSubscriptions = typesUnder(schema, schema.getSubscriptionType());
  const inMutations = typesUnder(schema, schema.getMutationType());
  const typesAbove = reversed(inMutations, (type) => typesBelow(schema, type));

  return (parent) => {
    if (isInterfaceType(parent))
      return "@dedupe has no effect on an interface. Put it on the object type's field.";
    if (inQueries.has(parent)) return "a query can reach this field, and @dedupe is for mutations only.";
    if (inSubscriptions.has(parent))
      return "a subscription can reach this field, and @dedupe is for mutations only.";
    if (parent === schema.getMutationType()) return undefined;
    if (!inMutations.has(parent)) return "no mutation can reach this field.";
    const ancestor = ancestorWithArguments(parent, typesAbove);
    return (
      ancestor &&
      `its ancestor ${ancestor} takes arguments, which its keys would miss. Move them to this field.`
    );
  };
}
