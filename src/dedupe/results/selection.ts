import {
  type FieldNode,
  type GraphQLField,
  GraphQLIncludeDirective,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  GraphQLSkipDirective,
  getDirectiveValues,
  getNamedType,
  isAbstractType,
  isObjectType,
  Kind,
  type NamedTypeNode,
  type SelectionNode,
} from "graphql";
import { groupedBy } from "../grouped-by.js";

// What a call selects of its result. graphql exports no function for this.

/** Where in the call's selection a value stands. */
export interface Place {
  readonly type: GraphQLNamedType;
  readonly nodes: readonly FieldNode[];
  readonly info: GraphQLResolveInfo;
}

/** The place of a field's value, and the first node that selects it. */
export interface Selected extends Place {
  readonly field: GraphQLField<unknown, unknown>;
  readonly node: FieldNode;
}

export function placeOfResult(info: GraphQLResolveInfo): Place {
  return { type: getNamedType(info.returnType), nodes: info.fieldNodes, info };
}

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
  { nodes: parents, info }: Place,
  keyOf = (node: FieldNode): string => node.name.value,
): Map<string, Selected> {
  const applies = ({ name }: NamedTypeNode): boolean => {
    const condition = info.schema.getType(name.value);
    return condition === type || (isAbstractType(condition) && info.schema.isSubType(condition, type));
  };
  const selected = new Map<string, Selected>();
  for (const [key, nodes] of groupedBy(fieldsBeneath(parents, info, applies), keyOf)) {
    const field = type.getFields()[nodes[0].name.value];
    if (field) selected.set(key, { type: getNamedType(field.type), nodes, info, field, node: nodes[0] });
  }
  return selected;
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
