// Input coercion that behaves alike on graphql 16 and 17. In 17, `coerceInputValue` reports no
// errors, and a default is kept uncoerced in `default` rather than in `defaultValue`.
import {
  type GraphQLArgument,
  type GraphQLField,
  type GraphQLInputField,
  type GraphQLInputType,
  getArgumentValues,
  getNullableType,
  isInputObjectType,
  isListType,
  isNonNullType,
  Kind,
  version,
  versionInfo,
} from "graphql";

export type Input = GraphQLArgument | GraphQLInputField;

/** A new major version can change how arguments are read without any error, which would turn protection off. */
export function assertSupportedGraphql(): void {
  if (versionInfo?.major === 17 || (versionInfo?.major === 16 && versionInfo.minor >= 6)) return;
  throw new Error(`graphql-dedupe supports graphql 16.6 to 17, but graphql ${version} is installed.`);
}

/** The value that a resolver gets when the client leaves this input out. */
export function defaultOf(input: Input): unknown {
  if (!("default" in input) || input.default === undefined) return input.defaultValue;
  const field = { args: [input] } as unknown as GraphQLField<unknown, unknown>;
  const withoutArguments = { kind: Kind.FIELD, name: { kind: Kind.NAME, value: "field" } } as const;
  return getArgumentValues(field, withoutArguments)[input.name];
}

/** The items of a list value. GraphQL takes a single value as a list of one. */
export function itemsOf(value: unknown): unknown[] {
  const iterable = typeof value === "object" && value !== null && Symbol.iterator in value;
  return iterable ? Array.from(value as Iterable<unknown>) : [value];
}

/** Coerces null, a scalar, an enum value or a list of them. Throws the cause if the value does not fit. */
export function coerceLeaves(value: unknown, type: GraphQLInputType): unknown {
  if (value == null) {
    if (isNonNullType(type)) throw new TypeError(`Expected non-nullable type "${type}" not to be null.`);
    return null;
  }
  const nullable = getNullableType(type);
  if (isListType(nullable)) return itemsOf(value).map((item) => coerceLeaves(item, nullable.ofType));
  if (isInputObjectType(nullable)) throw new TypeError(`Expected type "${nullable}" to be an object.`);
  const leaf: { parseValue(value: unknown): unknown; coerceInputValue?(value: unknown): unknown } = nullable;
  const coerced = leaf.coerceInputValue ? leaf.coerceInputValue(value) : leaf.parseValue(value);
  if (coerced === undefined) throw new TypeError(`Expected type "${nullable}".`);
  return coerced;
}
