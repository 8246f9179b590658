// The scalars of file uploads, whose values are streams.
import { type GraphQLNamedType, isScalarType } from "graphql";

/** By the usual names: graphql-upload's, Yoga's and their variants. */
export function isUploadScalar(type: GraphQLNamedType): boolean {
  return isScalarType(type) && /Upload$|^File$/.test(type.name);
}
