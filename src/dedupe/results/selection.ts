import {
  type FieldNode,
  GraphQLIncludeDirective,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  GraphQLSkipDirective,
  getDirectiveValues,
  isAbstractType,
  isObjectType,
  Kind,
  type NamedTypeNode,
  type SelectionNode,
} from "graphql";

// What a call selects of its result. graphql exports no function for this.

function isIncluded(node: SelectionNode, { variableValues }: GraphQLResolveInfo): boolean {
  return (
    getDirectiveValues(GraphQLSkipDirective, node, variableValues)?.if !== true &&
    getDirectiveValues(GraphQLIncludeDirective, node, variableValues)?.if !== false
  );
}

/** The fields right beneath these, with the fragments whose type condition `applies` opened. */
function fieldsBeneath(
  parents: readonly FieldNode[],
  info: GraphQLResolveInfo,
  applies: (condition: NamedTypeNode) => boolean,
): FieldNode[] {
  const fields: FieldNode[] = [];
  // A Set visits what is added during the loop, and opens a fragment once however often it is spread.
  const sets = new Set(parents.map(({ selectionSet }) => selectionSet));
  for (const set of sets) {
    for (const node of set?.selections ?? []) {
      if (!isIncluded(node, info)) continue;
      if (node.kind === Kind.FIELD) {
        fields.push(node);
        continue;
      }
      const fragment = node.kind === Kind.FRAGMENT_SPREAD ? info.fragments[node.name.value] : node;
      if (fragment && (!fragment.typeCondition || applies(fragment.typeCondition)))
        sets.add(fragment.selectionSet);
    }
  }
  return fields;
}

/** The types that an object may turn out to have, as far as that shows without calling `resolveType`. */
export function objectTypesOf(
  value: object,
  type: GraphQLNamedType,
  schema: GraphQLSchema,
): readonly GraphQLObjectType[] {
  if (!isAbstractType(type)) return isObjectType(type) ? [type] : [];
  const possible = schema.getPossibleTypes(type);
  const named = possible.filter(({ name }) => name === Reflect.get(value, "__typename"));
  return named.length > 0 ? named : possible;
}

/** The fields that are selected of an object of this type, grouped by `keyOf`. `__typename` is left out. */
export function selectedOf(
  type: GraphQLObjectType,
  parents: readonly FieldNode[],
  info: GraphQLResolveInfo,
  keyOf: (node: FieldNode) => string,
): Map<string, [FieldNode, ...FieldNode[]]> {
  const applies = ({ name }: NamedTypeNode): boolean => {
    const condition = info.schema.getType(name.value);
    return condition === type || (isAbstractType(condition) && info.schema.isSubType(condition, type));
  };
  const groups = new Map<string, [FieldNode, ...FieldNode[]]>();
  for (const node of fieldsBeneath(parents, info, applies)) {
    if (node.name.value === "__typename") continue;
    const key = keyOf(node);
    if (!groups.get(key)?.push(node)) groups.set(key, [node]);
  }
  return groups;
}

/** The first matching name that the call selects as a field, at any depth and of any type. */
export function firstSelected(
  matches: (name: string) => boolean,
  info: GraphQLResolveInfo,
): string | undefined {
  const nodes = new Set(info.fieldNodes);
  for (const parent of nodes) {
    for (const node of fieldsBeneath([parent], info, () => true)) {
      if (matches(node.name.value)) return node.name.value;
      nodes.add(node);
    }
  }
  return undefined;
}
