import {
  type FieldNode,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  getArgumentValues,
  isLeafType,
  isObjectType,
} from "graphql";
import {
  answerHasErrors,
  isAnswer,
  isResolvedFrom,
  markAsAnswer,
  mergesAnswers,
} from "../hosts/subschema-answers.js";
import { EXACT, encode } from "../identity/encoding.js";
import { type Place, placeOfResult, type Selected, selectedOf } from "./selection.js";

// A resolver that delegates, as in a stitched schema, returns no entity. It returns the subschema's
// answer to one selection, keyed by that call's aliases. So the answer is stored keyed by field and
// arguments, and a replay keys it by its own aliases, or is refused if it selects what the answer lacks.

type Fields = Record<string | symbol, unknown>;

/** A subschema's answer as it is stored. */
export class StoredAnswer {
  constructor(readonly fields: Fields) {}
}

type Convert = (object: Fields, place: Place) => unknown;

const aliasOf = (node: FieldNode): string => (node.alias ?? node.name).value;

function storedKeyOf({ field, node, info }: Selected): string {
  const args = encode(getArgumentValues(field, node, info.variableValues), EXACT);
  return args === "{}" ? field.name : field.name + args;
}

function objectTypeOf(object: Fields, { type, info }: Place): GraphQLObjectType | undefined {
  return [type, info.schema.getType(String(object.__typename))].find(isObjectType);
}

/** Converts the value, or each item of its lists, if it is an object with fields. */
function mapObjects(value: unknown, place: Place, convert: Convert): unknown {
  if (typeof value !== "object" || value === null || value instanceof Error) return value;
  if (isLeafType(place.type)) return value;
  if (!Array.isArray(value)) return convert(value as Fields, place);
  const items = value.map((item) => mapObjects(item, place, convert));
  return items.some((item, index) => item !== value[index]) ? items : value;
}

/** Converts the answers in a result, also those inside a payload that the resolver made. Changes nothing in place. */
function mapAnswers(
  result: unknown,
  info: GraphQLResolveInfo,
  matches: (object: Fields) => boolean,
  convert: Convert,
): unknown {
  const search: Convert = (object, place) => {
    if (matches(object)) return convert(object, place);
    const type = objectTypeOf(object, place);
    if (!type) return object;
    const properties = Object.getOwnPropertyDescriptors(object);
    let changed = false;
    for (const [name, inner] of selectedOf(type, place)) {
      const property = properties[name];
      const value = mapObjects(property?.value, inner, search);
      if (!property || value === property.value) continue;
      property.value = value;
      changed = true;
    }
    return changed ? Object.create(Object.getPrototypeOf(object), properties) : object;
  };
  return mapObjects(result, placeOfResult(info), search);
}

/** Joins what two aliases of one field have selected. */
function merged(first: unknown, second: unknown): unknown {
  if (Array.isArray(first) && Array.isArray(second))
    return first.map((item, index) => merged(item, second[index]));
  if (first?.constructor !== Object || second?.constructor !== Object) return first ?? second;
  const entries = Object.entries(second).map(([key, value]) => [key, merged((first as Fields)[key], value)]);
  return { ...first, ...Object.fromEntries(entries) };
}

function keyedByField(answer: Fields, place: Place): Fields {
  const { info } = place;
  const type = objectTypeOf(answer, place);
  if (!type) throw new Error("A subschema's answer does not say its type.");
  const selected = selectedOf(type, place, aliasOf);
  const fields: Fields = {};
  const add = (key: string, value: unknown): void => {
    fields[key] = Object.hasOwn(fields, key) ? merged(fields[key], value) : value;
  };
  for (const [alias, inner] of selected) {
    // A stitched schema may yet fetch an absent field from another subschema. Elsewhere it has its own resolver.
    if (!Object.hasOwn(answer, alias) && mergesAnswers(info.schema)) continue;
    add(storedKeyOf(inner), mapObjects(answer[alias], inner, keyedByField));
  }
  // The gateway adds fields of its own, such as `__typename` and keys.
  for (const [name, value] of Object.entries(answer)) if (!selected.has(name)) add(name, value);
  return fields;
}

function keyedByAlias(fields: Fields, place: Place): Fields {
  const { info } = place;
  const type = objectTypeOf(fields, place);
  if (!type) throw new Error("It is a subschema's answer of a type that the schema does not have.");
  const answer = { ...fields };
  for (const [alias, inner] of selectedOf(type, place, aliasOf)) {
    const key = storedKeyOf(inner);
    if (Object.hasOwn(fields, key)) {
      answer[alias] = mapObjects(fields[key], inner, keyedByAlias);
    } else if (!isResolvedFrom(fields, info.schema, type.name, inner.field.name)) {
      throw new Error(
        `It is a subschema's answer, which lacks ${type.name}.${inner.field.name} as this call selects it. Apply the directive to the subschema.`,
      );
    }
  }
  return answer;
}

/** The result with each subschema's answer as a `StoredAnswer`. */
export function withAnswersStored(result: unknown, info: GraphQLResolveInfo): unknown {
  return mapAnswers(result, info, isAnswer, (answer, place) => {
    if (answerHasErrors(answer)) throw new Error("The subschema reported errors.");
    return new StoredAnswer(keyedByField(answer, place));
  });
}

/**
 * The result with each `StoredAnswer` as the subschema would have given it to this call. `echo` holds the
 * fields whose value is this call's own. Throws if the call selects what an answer lacks.
 */
export function withAnswersRestored(result: unknown, info: GraphQLResolveInfo, echo: Fields): unknown {
  return mapAnswers(
    result,
    info,
    (object) => object instanceof StoredAnswer,
    ({ fields }, place) => {
      const own = place.nodes === info.fieldNodes ? echo : {};
      return markAsAnswer(keyedByAlias({ ...(fields as Fields), ...own }, place));
    },
  );
}
