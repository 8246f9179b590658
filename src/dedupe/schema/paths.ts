import { type GraphQLInputType, getNamedType, getNullableType, isInputObjectType, isListType } from "graphql";
import { nearest } from "../nearest.js";
import type { Field } from "./declaration.js";
import type { Complain } from "./mistakes.js";

/** A way from a field's arguments to a value. */
export interface Path {
  /** As declared, without spaces. Shown in errors. */
  readonly text: string;
  /** What the key encoding calls it: the same for "email" and "input.email". */
  readonly name: string;
  /** The steps to the value or, with `inElement`, to the list. */
  readonly steps: readonly string[];
  /** For a path with `[]`: the steps from each element to the value. */
  readonly inElement: readonly string[] | undefined;
  readonly type: GraphQLInputType;
}

type Inputs = readonly { readonly name: string; readonly type: GraphQLInputType }[];

const PATH = /^\w+(\[\])*(\.\w+(\[\])*)*$/;
const NOT_IN_A_PATH = /[^\w.[\]]+/gu;

const tidy = (text: string): string => text.trim().replace(/\s*([.[])\s*|\s+(\])/g, "$1$2");

function inputsOf(type: GraphQLInputType | undefined): Inputs {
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
  let inputs: Inputs = field.args;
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
  return { text, name, steps, inElement, type: type as GraphQLInputType };
}

/** Resolves one entry of `keys`, or complains and returns undefined. */
export function parseEntry(entry: string, field: Field, complain: Complain): Path[] | undefined {
  const refuse = (cause: string): undefined => void complain(`the keys entry "${entry}" ${cause}`);
  const parts = entry.split(",").map(tidy);
  if (parts.includes(""))
    return refuse(parts.length === 1 ? "is empty." : "has an empty path. Remove the stray comma.");

  const separator = parts.join("").match(NOT_IN_A_PATH)?.[0];
  if (separator !== undefined) {
    const mended = parts.flatMap((part) => part.split(NOT_IN_A_PATH)).filter(Boolean);
    const shown = [...(separator.trim() || separator)][0] ?? "";
    const codePoint = shown.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return refuse(
      `holds "${shown}" (U+${codePoint}), but only a plain comma separates paths. Did you mean "${mended.join(",")}"?`,
    );
  }

  const paths = parts.flatMap((part) => parsePath(part, field, complain) ?? []);
  if (paths.length < parts.length) return undefined;
  if (new Set(paths.map(({ name }) => name)).size < paths.length) return refuse("repeats a path.");
  const lists = new Set(paths.filter(({ inElement }) => inElement).map(({ steps }) => steps.join(".")));
  if (lists.size > 1) return refuse(`goes through more than one list (${[...lists].join(", ")}).`);
  return paths;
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
