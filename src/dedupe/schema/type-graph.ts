// Walks over a schema's types. Each visits a type once, so it takes time in proportion to the schema.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  isInputObjectType,
  isInterfaceType,
  isObjectType,
  isUnionType,
} from "graphql";

type Types = Iterable<GraphQLNamedType>;

/** The roots, and every type that `next` leads to from them. */
export function reachable(roots: Types, next: (type: GraphQLNamedType) => Types): Set<GraphQLNamedType> {
  const reached = new Set(roots);
  // A Set's iterator also visits the items that are added during the loop.
  for (const type of reached) for (const other of next(type)) reached.add(other);
  return reached;
}

/** The types of a type's fields, its interfaces and its union members. Argument types are left out. */
function mentionedBy(type: GraphQLNamedType): readonly GraphQLNamedType[] {
  if (isUnionType(type)) return type.getTypes();
  if (isInputObjectType(type))
    return Object.values(type.getFields()).map((field) => getNamedType(field.type));
  if (!isObjectType(type) && !isInterfaceType(type)) return [];
  const fieldTypes = Object.values(type.getFields()).map((field) => getNamedType(field.type));
  return [...type.getInterfaces(), ...fieldTypes];
}

/** The targets, and every type whose definition leads to one of them. */
export function typesLeadingTo(schema: GraphQLSchema, targets: Types): Set<GraphQLNamedType> {
  const mentioners = new Map<GraphQLNamedType, Set<GraphQLNamedType>>();
  for (const type of Object.values(schema.getTypeMap())) {
    for (const mentioned of mentionedBy(type)) {
      mentioners.set(mentioned, (mentioners.get(mentioned) ?? new Set<GraphQLNamedType>()).add(type));
    }
  }
  return reachable(targets, (type) => mentioners.get(type) ?? []);
}
