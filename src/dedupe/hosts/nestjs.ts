// What shows of NestJS without the /nestjs entry, which has the checks that need Nest itself.
import type { GraphQLField } from "graphql";

type Field = GraphQLField<unknown, unknown>;

/** The arguments of the field's `@Dedupe` decorator, if it has one. */
export function decoratorArgumentsOf({ extensions }: Field): Readonly<Record<string, unknown>> | undefined {
  return extensions?.graphqlDedupeDecorator as Readonly<Record<string, unknown>> | undefined;
}

/** Whether Nest is building a schema further up the stack, as it is in `transformSchema`. It leaves no mark on one. */
export function isCalledByNest(): boolean {
  return /@nestjs[\\/]graphql/.test(new Error().stack ?? "");
}

/** The fields whose resolver, written by Nest, only reads this property. The /nestjs entry fills it. */
export const NEST_PROPERTIES: WeakMap<Field, string> = new WeakMap();
