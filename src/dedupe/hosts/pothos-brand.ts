import { type GraphQLSchema, isObjectType } from "graphql";

/** The hidden member in which Pothos notes an object's type. */
export const POTHOS_BRAND = Symbol.for("Pothos.typeBrandKey");

/** Pothos brands an object with a type's name, ref or class, and takes the name in place of the other two. */
export function pothosTypeName(brand: unknown, schema: GraphQLSchema | undefined): unknown {
  const name = (brand as { name?: unknown } | undefined)?.name;
  return typeof name === "string" && isObjectType(schema?.getType(name)) ? name : brand;
}
