import {
  type GraphQLInterfaceType,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLSchema,
  getNamedType,
  isAbstractType,
  isInterfaceType,
  isObjectType,
} from "graphql";
import { reachable } from "./type-graph.js";

type Parent = GraphQLObjectType | GraphQLInterfaceType;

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

/**
 * For each type, ancestors among the fields of `owners`. A type's own fields do not count against
 * it, so two ancestors with different owners are recorded: one of them is then another type's.
 */
function ancestorsByType(
  schema: GraphQLSchema,
  owners: Iterable<GraphQLNamedType>,
): Map<GraphQLNamedType, Ancestor[]> {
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
export function placementCheck(schema: GraphQLSchema): (parent: Parent) => string | undefined {
  const below = (root: GraphQLNamedType | null | undefined): Set<GraphQLNamedType> =>
    reachable(root ? [root] : [], (type) => typesBelow(schema, type));
  const inQueries = below(schema.getQueryType());
  const inSubscriptions = below(schema.getSubscriptionType());
  const inMutations = below(schema.getMutationType());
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
