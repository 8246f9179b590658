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

type Parent = GraphQLObjectType | GraphQLInterfaceType;

function reachableFrom(
  schema: GraphQLSchema,
  roots: readonly (GraphQLNamedType | null | undefined)[],
): Set<GraphQLNamedType> {
  const reached = new Set(roots.filter((root) => root != null));
  // A Set's iterator also visits what is added on the way.
  for (const type of reached) {
    if (isAbstractType(type)) for (const member of schema.getPossibleTypes(type)) reached.add(member);
    if (isObjectType(type))
      for (const field of Object.values(type.getFields())) reached.add(getNamedType(field.type));
  }
  return reached;
}

/** A mutation field with arguments from which `parent` can be reached. */
function ancestorWithArguments(schema: GraphQLSchema, parent: Parent): string | undefined {
  for (const type of reachableFrom(schema, [schema.getMutationType()])) {
    if (!isObjectType(type) || type === parent) continue;
    for (const field of Object.values(type.getFields())) {
      if (field.args.length > 0 && reachableFrom(schema, [getNamedType(field.type)]).has(parent)) {
        return `${type.name}.${field.name}`;
      }
    }
  }
  return undefined;
}

/** Why the fields of this type cannot be guarded, if they cannot. */
export function misplacement(schema: GraphQLSchema, parent: Parent): string | undefined {
  if (isInterfaceType(parent))
    return "@dedupe has no effect on an interface. Put it on the object type's field.";
  if (reachableFrom(schema, [schema.getQueryType()]).has(parent)) {
    return "a query can reach this field, and @dedupe is for mutations only.";
  }
  if (reachableFrom(schema, [schema.getSubscriptionType()]).has(parent)) {
    return "a subscription can reach this field, and @dedupe is for mutations only.";
  }
  if (parent === schema.getMutationType()) return undefined;
  if (!reachableFrom(schema, [schema.getMutationType()]).has(parent))
    return "no mutation can reach this field.";
  const ancestor = ancestorWithArguments(schema, parent);
  return (
    ancestor &&
    `its ancestor ${ancestor} takes arguments, which its keys would miss. Move them to this field.`
  );
}
