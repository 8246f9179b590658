// What Apollo Federation's gateways and subgraphs leave in their schemas.
import type { GraphQLField, GraphQLSchema } from "graphql";

/** Apollo's gateway marks its schema. Others build theirs from a supergraph, whose types have `@join__type`. */
export function isServedByQueryPlanner(
  schema: GraphQLSchema,
  typeName: string,
  field: GraphQLField<unknown, unknown>,
): boolean {
  if ((schema.extensions.apollo as { gateway?: unknown } | undefined)?.gateway) return true;
  const directives = schema.getType(typeName)?.astNode?.directives ?? [];
  return !field.resolve && directives.some(({ name }) => name.value === "join__type");
}

/** A subgraph serves the SDL that it was built from as `_service { sdl }`, and gateways compose that. */
export function servesSubgraphSdl(typeName: string, fieldName: string): boolean {
  return typeName === "_Service" && fieldName === "sdl";
}
