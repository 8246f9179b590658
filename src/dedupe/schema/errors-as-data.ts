// Result types that can hold a failure, and the `isFailure` option that would recognise it.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isAbstractType,
  isInterfaceType,
  isListType,
  isUnionType,
} from "graphql";
import { usesErrorsPlugin } from "../hosts/pothos.js";
import type { Field } from "./paths.js";
import { fieldsOf } from "./type-graph.js";

const ERROR_TYPE = /(Error|Failure)$/;

/** Whether a value of this field may be a failure, in a shape that we may not be able to read. */
export function mayHoldFailure({ type, extensions }: Field): boolean {
  const named = getNamedType(type);
  if (isUnionType(named)) return !usesErrorsPlugin(extensions);
  return fieldsOf(named).some(
    (field) =>
      /^errors?$|(Errors|_errors|^errorMessage|^errorCode)$/.test(field.name) ||
      (/^(success|successful|succeeded|ok)$/.test(field.name) && getNamedType(field.type).name === "Boolean"),
  );
}

/** The conditions under which the payload at `source` has errors. A count or a flag such as `hasErrors` is left out. */
function errorFieldTests(payload: unknown, source: string): string[] {
  return fieldsOf(payload).flatMap(({ name, type }) => {
    const isList = isListType(getNullableType(type));
    if (isList) return /(^e|_e|E)rrors?$/.test(name) ? `${source}.${name}?.length > 0` : [];
    // A scalar may hold an empty list or object.
    if (name === "errors") return `Object.keys(${source}.errors ?? {}).length > 0`;
    const isError = /(?<!Or)Error$/.test(name) && ERROR_TYPE.test(getNamedType(type).name);
    return isError || name === "error" ? `Boolean(${source}.${name})` : [];
  });
}

/**
 * The conditions, as source code, under which a result of this field is a failure. None if its type does not say.
 * They read the result through `Object`, which makes them valid in JavaScript and in strict TypeScript alike.
 */
export function failureTests(
  schema: GraphQLSchema,
  inQueries: Set<GraphQLNamedType>,
  field: Field,
): string[] {
  function hasErrorMember({ type, extensions }: Field): boolean {
    const nullable = getNullableType(type);
    if (!isAbstractType(nullable) || usesErrorsPlugin(extensions)) return false;
    // An interface that queries return, such as Node, is implemented by all sorts of records.
    if (isInterfaceType(nullable) && inQueries.has(nullable)) return false;
    return schema.getPossibleTypes(nullable).some(({ name }) => ERROR_TYPE.test(name));
  }
  const isErrorMember = (source: string): string => `${ERROR_TYPE}.test(Object(${source}).__typename)`;
  const payload = getNullableType(field.type);
  const below = fieldsOf(payload).flatMap((member) => {
    if (hasErrorMember(member))
      return `Object.values(Object(result)).some((member) => ${isErrorMember("member")})`;
    // The errors of a record that queries show, such as a job, are not those of this call.
    if (inQueries.has(getNamedType(member.type))) return [];
    return errorFieldTests(getNullableType(member.type), `Object(result).${member.name}?`);
  });
  const own = errorFieldTests(payload, "Object(result)");
  return [...(hasErrorMember(field) ? [isErrorMember("result")] : []), ...(own.length > 0 ? own : below)];
}

/** The option that applies all the tests, as lines to paste. */
export function isFailureOption(tests: readonly string[]): string {
  const source = [...new Set(tests)].join(" ||\n      ");
  const note = source.includes("__typename")
    ? "\n    // If your results have no __typename, test what your resolveType tests."
    : "";
  return `${note}\n    isFailure: (result) => ${source},`;
}
