// Finds file uploads among the values that a rule compares.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isListType,
  isScalarType,
} from "graphql";
import type { Input } from "./input-values.js";
import { inputsOf, stepsOf } from "./paths.js";
import type { Rule } from "./rules.js";
import { typesLeadingTo } from "./type-graph.js";

/** The usual names of upload scalars: graphql-upload's, Yoga's and their variants. */
const UPLOAD_SCALAR = /Upload$|^File$/;

/** Returns a function that gives the path of an upload in a rule's keys or in its compared request. */
export function uploadFinder(schema: GraphQLSchema): (rule: Rule) => string | undefined {
  const scalars = Object.values(schema.getTypeMap()).filter(
    (type) => isScalarType(type) && UPLOAD_SCALAR.test(type.name),
  );
  if (scalars.length === 0) return () => undefined;
  const holdsUpload = typesLeadingTo(schema, scalars);

  /** `ignored` has the remaining steps of each ignored path that goes through `inputs`. */
  function search(
    inputs: readonly Input[],
    ignored: readonly (readonly string[])[],
    searched: Set<GraphQLNamedType>,
  ): string | undefined {
    for (const { name, type } of inputs) {
      const named = getNamedType(type);
      const ignoredBelow = ignored.filter(([step]) => step === name).map((steps) => steps.slice(1));
      if (!holdsUpload.has(named) || ignoredBelow.some((steps) => steps.length === 0)) continue;
      if (isScalarType(named)) return name;
      if (ignoredBelow.length === 0) {
        if (searched.has(named)) continue;
        searched.add(named);
      }
      const below = search(inputsOf(named), ignoredBelow, searched);
      if (below !== undefined) return `${name}${isListType(getNullableType(type)) ? "[]" : ""}.${below}`;
    }
    return undefined;
  }

  return ({ definition, entries, ignored, replays, idempotencyKey }) => {
    const listed = entries
      ?.flatMap(({ paths }) => paths)
      .find(({ type }) => holdsUpload.has(getNamedType(type)));
    if (listed) return listed.text;
    const comparesRequest = !entries || replays || idempotencyKey !== undefined;
    return comparesRequest ? search(definition.args, ignored.map(stepsOf), new Set()) : undefined;
  };
}
