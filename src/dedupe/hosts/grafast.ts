// What Grafast, the executor of PostGraphile 5, leaves on a field.
import type { GraphQLField } from "graphql";

/** A plan does the field's work before any resolver is called. */
export function hasGrafastPlan({ extensions }: GraphQLField<unknown, unknown>): boolean {
  return Boolean((extensions?.grafast as { plan?: unknown } | undefined)?.plan);
}
