import {
  type GraphQLFieldConfigMap,
  GraphQLInterfaceType,
  GraphQLList,
  type GraphQLNamedType,
  GraphQLNonNull,
  GraphQLObjectType,
  type GraphQLOutputType,
  GraphQLSchema,
  type GraphQLSchemaConfig,
  GraphQLUnionType,
  isInterfaceType,
  isListType,
  isNonNullType,
  isUnionType,
  validateSchema,
} from "graphql";
import type { Field } from "./paths.js";
import { fieldsOf, typesLeadingTo } from "./type-graph.js";

/** New values for some of a field's properties. */
export type FieldChange = Partial<Pick<Field, "astNode" | "description" | "extensions" | "resolve">>;

type FieldConfigs = GraphQLFieldConfigMap<unknown, unknown>;

/** Hosts and plug-ins put properties of their own on schemas, types and fields, which `toConfig` leaves out. */
function copyHostProperties(original: object, copy: object): void {
  for (const key of Reflect.ownKeys(original)) {
    const descriptor = Object.getOwnPropertyDescriptor(original, key);
    if (descriptor && !Object.hasOwn(copy, key)) Object.defineProperty(copy, key, descriptor);
  }
}

function copyType(
  type: GraphQLNamedType,
  changes: ReadonlyMap<Field, FieldChange>,
  copyOf: <Type extends GraphQLNamedType>(type: Type) => Type,
): GraphQLNamedType {
  const rewire = (output: GraphQLOutputType): GraphQLOutputType => {
    if (isListType(output)) return new GraphQLList(rewire(output.ofType));
    if (isNonNullType(output)) return new GraphQLNonNull(rewire(output.ofType)) as GraphQLOutputType;
    return copyOf(output);
  };
  // Thunks, because types refer to each other in cycles and the other copies may not exist yet.
  const references = (config: { fields: FieldConfigs; interfaces: readonly GraphQLInterfaceType[] }) => ({
    interfaces: (): GraphQLInterfaceType[] => config.interfaces.map(copyOf),
    fields: (): FieldConfigs =>
      Object.fromEntries(
        fieldsOf(type).map((field) => [
          field.name,
          { ...config.fields[field.name], ...changes.get(field), type: rewire(field.type) },
        ]),
      ),
  });
  if (isUnionType(type)) {
    return new GraphQLUnionType({ ...type.toConfig(), types: () => type.getTypes().map(copyOf) });
  }
  if (isInterfaceType(type)) {
    const config = type.toConfig();
    return new GraphQLInterfaceType({ ...config, ...references(config) });
  }
  const config = (type as GraphQLObjectType).toConfig();
  return new GraphQLObjectType({ ...config, ...references(config) });
}

/**
 * A new schema in which some fields of object types are changed. The original is left as it was.
 *
 * Only the changed fields' types, and the types that lead to them, are rebuilt: usually just
 * Mutation. All others are the same objects in both schemas, so a resolver that compares
 * `info.returnType` with a type that it closes over still finds them equal.
 */
export function copySchema(
  schema: GraphQLSchema,
  changes: ReadonlyMap<Field, FieldChange>,
  overrides: Pick<GraphQLSchemaConfig, "directives" | "types"> = {},
): GraphQLSchema {
  const config = { ...schema.toConfig(), ...overrides };
  const changed = config.types?.filter((type) => fieldsOf(type).some((field) => changes.has(field)));
  const copies = new Map<GraphQLNamedType, GraphQLNamedType>();
  const copyOf = <Type extends GraphQLNamedType>(type: Type): Type => (copies.get(type) ?? type) as Type;
  for (const type of typesLeadingTo(schema, changed ?? [])) copies.set(type, copyType(type, changes, copyOf));

  const copy = new GraphQLSchema({
    ...config,
    query: config.query && copyOf(config.query),
    mutation: config.mutation && copyOf(config.mutation),
    subscription: config.subscription && copyOf(config.subscription),
    types: config.types?.map(copyOf),
    // graphql 16 reports `assumeValid` for any schema that has been validated, even one that failed.
    assumeValid: config.assumeValid && validateSchema(schema).length === 0,
  });
  copyHostProperties(schema, copy);
  for (const [type, typeCopy] of copies) {
    copyHostProperties(type, typeCopy);
    const fieldCopies = fieldsOf(typeCopy);
    for (const [index, field] of fieldsOf(type).entries())
      copyHostProperties(field, fieldCopies[index] ?? {});
  }
  return copy;
}
