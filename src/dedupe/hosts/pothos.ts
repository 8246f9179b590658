// What Pothos and its plugins leave in a schema and in results.
import { type GraphQLField, type GraphQLSchema, isObjectType } from "graphql";

type Extensions = Readonly<Record<string, unknown>> | undefined;

/** Whether the errors plugin has made this field's union. The guard knows its errors for failures. */
export function usesErrorsPlugin(extensions: Extensions): boolean {
  return Boolean(extensions?.pothosErrors);
}

/** The errors plugin returns what a resolver threw in a proxy, which is no Error until this method is called. */
const UNWRAP = Symbol.for("Pothos.unwrapErrors");

type Wrapped = { [UNWRAP]?: () => void } | null | undefined;

export const isWrappedError = (value: unknown): boolean => typeof (value as Wrapped)?.[UNWRAP] === "function";

export const unwrapError = (value: unknown): void => (value as Wrapped)?.[UNWRAP]?.();

/** The hidden member in which Pothos notes an object's type. */
export const POTHOS_BRAND = Symbol.for("Pothos.typeBrandKey");

/** Pothos brands an object with a type's name, ref or class, and takes the name in place of the other two. */
export function pothosTypeName(brand: unknown, schema: GraphQLSchema | undefined): unknown {
  const name = (brand as { name?: unknown } | undefined)?.name;
  return typeof name === "string" && isObjectType(schema?.getType(name)) ? name : brand;
}

/** The member that a field of `t.expose` reads. Pothos writes the resolver of such a field. */
export const exposedMemberOf = ({ extensions }: GraphQLField<unknown, unknown>): string | undefined =>
  extensions?.pothosExposedField as string | undefined;
