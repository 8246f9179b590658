import type { GraphQLSchema } from "graphql";
import { isInSubschema, stitchingOf } from "./stitching.js";

// How @graphql-tools/delegate marks the object that a subschema has answered with.

/** Holds the errors that have no path. */
const ERRORS = Symbol.for("subschemaErrors");
const SUBSCHEMA = Symbol.for("initialSubschema");

/** The keys of the marks, which serve the gateway's planning and are no part of the answer. */
export const ANSWER_MARKS: readonly symbol[] = [ERRORS, SUBSCHEMA, Symbol.for("subschemaMap")];

export const isAnswer = (object: object): boolean => ERRORS in object;

export const answerHasErrors = (answer: object): boolean => Reflect.get(answer, ERRORS).length > 0;

/** With these marks the gateway reads the fields by alias, parses its scalars, and fetches nothing more. */
export function markAsAnswer(fields: object): object {
  return Object.defineProperties(fields, {
    [ERRORS]: { value: [], writable: true },
    [SUBSCHEMA]: { value: {}, writable: true },
  });
}

/** Whether the gateway may yet fetch, from another subschema, a field that an answer lacks. */
export const mergesAnswers = (schema: GraphQLSchema): boolean => stitchingOf(schema) !== undefined;

/** Whether a stitched schema resolves the field itself, from fields that the answer has. */
export function isResolvedFrom(
  answer: object,
  schema: GraphQLSchema,
  typeName: string,
  name: string,
): boolean {
  const stitching = stitchingOf(schema);
  if (!stitching || isInSubschema(schema, typeName, name)) return false;
  const needed = stitching.fieldNodesByField?.[typeName]?.[name] ?? [];
  return needed.every((node) => Object.hasOwn(answer, node.name.value));
}
