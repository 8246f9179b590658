// What @graphql-tools/stitch and @graphql-tools/wrap leave in the schemas that they make.
import { type GraphQLField, type GraphQLSchema, getNamedType, isObjectType } from "graphql";

interface StitchingInfo {
  readonly subschemaMap: ReadonlyMap<unknown, { readonly transformedSchema: GraphQLSchema }>;
  /** By type and field: what the gateway fetches for the sake of that field's own resolver. */
  readonly fieldNodesByField?: Record<string, Record<string, { name: { value: string } }[] | undefined>>;
}

/** The names of the resolvers that forward a root field, and that read a field of the answer. */
const GATEWAY_RESOLVERS = ["possiblyNestedProxyingResolver", "defaultMergedResolver"];

export function stitchingOf(schema: GraphQLSchema): StitchingInfo | undefined {
  return schema.extensions.stitchingInfo as StitchingInfo | undefined;
}

/** Whether a subschema of this stitched schema has the field. */
export function isInSubschema(schema: GraphQLSchema, typeName: string, fieldName: string): boolean {
  return [...(stitchingOf(schema)?.subschemaMap.values() ?? [])].some(({ transformedSchema }) => {
    const type = transformedSchema.getType(typeName);
    return isObjectType(type) && fieldName in type.getFields();
  });
}

/** Whether the field forwards its calls to another schema, as far as that shows before a call. */
export function isForwarded(
  schema: GraphQLSchema,
  typeName: string,
  definition: GraphQLField<unknown, unknown>,
): boolean {
  if (stitchingOf(schema)) return isInSubschema(schema, typeName, definition.name);
  const type = getNamedType(definition.type);
  const fields = [definition, ...(isObjectType(type) ? Object.values(type.getFields()) : [])];
  return fields.some(({ resolve }) => resolve && GATEWAY_RESOLVERS.includes(resolve.name));
}
