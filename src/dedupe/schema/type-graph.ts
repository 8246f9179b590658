// What a schema's types lead to, and so where the directive may stand. Each walk visits a type once.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  isAbstractType,
  isInputObjectType,
  isInterfaceType,
  isObjectType,
  isUnionType,
} from "graphql";

type Types = Iterable<GraphQLNamedType>;

/** The roots, and every type that `next` leads to from them. */
function reachable(roots: Types, next: (type: GraphQLNamedType) => Types): Set<GraphQLNamedType> {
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

/** A field that takes arguments, and so may select what the fields below it act on. */
interface Ancestor {
  readonly owner: GraphQLNamedType;
  readonly field: string;
}

/** The types that an operation can select directly below a value of this type. */
function typesBelow(schema: GraphQLSchema, type: GraphQLNamedType): readonly GraphQLNamedType[] {
  if (isAbstractType(type)) return schema.getPossibleTypes(type);
  return isObjectType(type) ? Object.values(type.getFields()).map((field) => getNamedType(field.type)) : [];
}

function typesUnder(schema: GraphQLSchema, root: GraphQLNamedType | null | undefined): Set<GraphQLNamedType> {
  return reachable(root ? [root] : [], (type) => typesBelow(schema, type));
}

/** The types that a query can reach: a schema's records, as opposed to its payloads and namespaces. */
export const typesInQueries = (schema: GraphQLSchema): Set<GraphQLNamedType> =>
  typesUnder(schema, schema.getQueryType());

/**
 * For each type, ancestors among the fields of `owners`. A type's own fields do not count against
 * it, so two ancestors with different owners are recorded: one of them is then another type's.
 */
function ancestorsByType(schema: GraphQLSchema, owners: Types): Map<GraphQLNamedType, Ancestor[]> {
  const queue: [GraphQLNamedType, Ancestor][] = [];
  for (const owner of owners) {
    if (!isObjectType(owner)) continue;
    for (const { name, args, type } of Object.values(owner.getFields())) {
      if (args.length > 0) queue.push([getNamedType(type), { owner, field: `${owner.name}.${name}` }]);
    }
  }
  const ancestors = new Map<GraphQLNamedType, Ancestor[]>();
  for (const [type, ancestor] of queue) {
    const known = ancestors.get(type) ?? [];
    if (known.length === 2 || known[0]?.owner === ancestor.owner) continue;
    ancestors.set(type, [...known, ancestor]);
    for (const below of typesBelow(schema, type)) queue.push([below, ancestor]);
  }
  return ancestors;
}

/** Walks the schema once, and returns a function that says why a type's fields cannot be guarded, if so. */
export function placementCheck(schema: GraphQLSchema): (parent: GraphQLNamedType) => string | undefined {
  const inQueries = typesInQueries(schema);
  const inSubscriptions = typesUnder(schema, schema.getSubscriptionType());
  const inMutations = typesUnder(schema, schema.getMutationType());
  const ancestors = ancestorsByType(schema, inMutations);

  return (parent) => {
    if (isInterfaceType(parent))
      return "@dedupe has no effect on an interface. Put it on the object type's field.";
    if (inQueries.has(parent)) return "a query can reach this field, and @dedupe is for mutations only.";
    if (inSubscriptions.has(parent))
      return "a subscription can reach this field, and @dedupe is for mutations only.";
    if (parent === schema.getMutationType()) return undefined;
    if (!inMutations.has(parent)) return "no mutation can reach this field.";
    const ancestor = ancestors.get(parent)?.find(({ owner }) => owner !== parent);
    return (
      ancestor &&
      `its ancestor ${ancestor.field} takes arguments, which its keys would miss. Move them to this field.`
    );
  };
}
