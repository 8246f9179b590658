import {
  type GraphQLField,
  type GraphQLInputType,
  type GraphQLType,
  getNamedType,
  getNullableType,
  isInputObjectType,
  isListType,
} from "graphql";
import { nearest } from "../nearest.js";
import type { Input } from "./input-values.js";

export type Field = GraphQLField<unknown, unknown>;

/** Records one mistake in the field at hand. Checking goes on, so that all are reported together. */
export type Complain = (cause: string) => void;

/** A way from a field's arguments to a value. */
export interface Path {
  /** As declared, without spaces or `as name`. Shown in errors. */
  readonly text: string;
  /** What the key encoding calls it: the same for "email" and "input.email". */
  readonly name: string;
  /** Whether `name` was given with `as`. */
  readonly renamed: boolean;
  /** The steps to the value or, with `inElement`, to the list. */
  readonly steps: readonly string[];
  /** For a path with `[]`: the steps from each element to the value. */
  readonly inElement: readonly string[] | undefined;
  readonly type: GraphQLInputType;
}

const PATH = /^\w+(\[\])*(\.\w+(\[\])*)*$/;

/** A path without the spaces around it and its punctuation. */
export const tidy = (text: string): string => text.trim().replace(/\s*([.[])\s*|\s+(\])/g, "$1$2");

/** All the steps to a path's value, through its list if it has one. */
export const stepsOf = ({ steps, inElement = [] }: Path): string[] => [...steps, ...inElement];

/** Equal for two spellings of one path, such as "email" and "input.email". */
export const placeOf = ({ steps, inElement }: Path): string =>
  inElement ? [...steps, "[]", ...inElement].join(".") : steps.join(".");

/** Whether `steps` lead to the value at `outer`, or to a value inside it. */
export function isWithin(steps: readonly string[], outer: readonly string[]): boolean {
  return outer.every((step, index) => step === steps[index]);
}

/** The fields of an input object type, however it is wrapped; none for any other type. */
export function inputsOf(type: GraphQLType | undefined): readonly Input[] {
  const named = getNamedType(type);
  return isInputObjectType(named) ? Object.values(named.getFields()) : [];
}

/** Resolves one path against a field's arguments, or complains and returns undefined. */
export function parsePath(written: string, field: Field, complain: Complain): Path | undefined {
  const text = tidy(written);
  const refuse = (cause: string): undefined => void complain(`path "${text}" ${cause}`);
  if (!PATH.test(text))
    return refuse('is malformed. Paths look like "name", "address.zip" or "users[].email".');
  if (text.split("[]").length > 2) return refuse("goes through more than one list.");

  const isArgument = (segment: string): boolean =>
    field.args.some(({ name }) => name === segment.replace("[]", ""));
  const shorthand = inputsOf(field.args.find(({ name }) => name === "input")?.type);
  const segments = text.split(".");
  const [first = ""] = segments;
  if (!isArgument(first) && shorthand.some(({ name }) => name === first.replace("[]", "")))
    segments.unshift("input");

  const steps: string[] = [];
  let inElement: string[] | undefined;
  let inputs: readonly Input[] = field.args;
  let type: GraphQLInputType | undefined;
  for (const [index, segment] of segments.entries()) {
    const step = segment.replace("[]", "");
    const parent = segments.slice(0, index).join(".");
    if (isListType(getNullableType(type))) {
      return refuse(
        `goes through the list "${parent}" without []. Write "${parent}[].${segments.slice(index).join(".")}".`,
      );
    }
    if (type && inputs.length === 0) return refuse(`goes into "${parent}", which is not an input object.`);
    type = inputs.find(({ name }) => name === step)?.type;
    if (!type) {
      const valid = (index === 0 ? [...inputs, ...shorthand] : inputs).map(({ name }) => name);
      const where = index === 0 ? `there is no argument "${step}"` : `"${parent}" has no field "${step}"`;
      return refuse(`is unknown: ${where}. ${nearest(step, valid)}`);
    }
    (inElement ?? steps).push(step);
    if (step !== segment) {
      const list = getNullableType(type);
      if (!isListType(list)) return refuse(`has [] after "${step}", which is not a list.`);
      type = list.ofType as GraphQLInputType;
      inElement = [];
    }
    inputs = inputsOf(type);
  }

  const [head, second] = segments;
  const name = segments.slice(head === "input" && second && !isArgument(second) ? 1 : 0).join(".");
  return { text, name, renamed: false, steps, inElement, type: type as GraphQLInputType };
}

export function valueAt(root: unknown, steps: readonly string[]): unknown {
  let value = root;
  for (const step of steps) {
    // Inherited members are not input: an absent argument named "constructor" is still absent.
    if (value == null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}
