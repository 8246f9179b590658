import { type GraphQLField, type GraphQLSchema, isObjectType } from "graphql";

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
