// Finds the arguments of some kind, such as uploads or passwords, among those that a rule compares.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isListType,
  isScalarType,
} from "graphql";
import { isNamedLikePassword } from "../identity/passwords.js";
import type { Input } from "./input-values.js";
import { inputsOf, stepsOf } from "./paths.js";
import type { Rule } from "./rules.js";
import { typesLeadingTo } from "./type-graph.js";

type Named = Pick<Input, "name" | "type">;

/** Text, that is: an ID called `pin` names a thing, and a Boolean called `resetPassword` is a choice. */
export function isPassword({ name, type }: Named): boolean {
  const named = getNamedType(type);
  const isText = isScalarType(named) && !["ID", "Int", "Float", "Boolean"].includes(named.name);
  return isText && isNamedLikePassword(name);
}

/** Returns a function that gives the path of a sought input in a rule's keys or in its compared request. */
export function comparedInputFinder(
  schema: GraphQLSchema,
  isSought: (input: Named) => boolean,
): (rule: Rule) => string | undefined {
  const types = Object.values(schema.getTypeMap());
  const holders = typesLeadingTo(
    schema,
    types.filter((type) => inputsOf(type).some(isSought)),
  );

  /** Breadth first, since in generated input types a depth-first path can be hundreds of steps long. */
  function search(inputs: readonly Named[], ignored: readonly (readonly string[])[]): string | undefined {
    const searched = new Set<GraphQLNamedType>();
    // Each item's `ignored` has the remaining steps of the ignored paths that go through its inputs.
    const queue = [{ prefix: "", inputs, ignored }];
    for (const { prefix, inputs, ignored } of queue) {
      for (const { name, type } of inputs) {
        const named = getNamedType(type);
        const ignoredBelow = ignored.filter(([step]) => step === name).map((steps) => steps.slice(1));
        if (ignoredBelow.some((steps) => steps.length === 0)) continue;
        if (isSought({ name, type })) return prefix + name;
        if (!holders.has(named) || searched.has(named)) continue;
        if (ignoredBelow.length === 0) searched.add(named);
        const step = `${name}${isListType(getNullableType(type)) ? "[]" : ""}.`;
        queue.push({ prefix: prefix + step, inputs: inputsOf(named), ignored: ignoredBelow });
      }
    }
    return undefined;
  }

  return ({ definition, entries, ignored, replays, idempotency }) => {
    const listed = entries
      ?.flatMap(({ paths }) => paths)
      .find((path) => search([{ name: stepsOf(path).at(-1) ?? "", type: path.type }], []));
    if (listed) return listed.text;
    const comparesRequest = !entries || replays || idempotency !== undefined;
    return comparesRequest ? search(definition.args, ignored.map(stepsOf)) : undefined;
  };
}
