// The `ignore` argument: paths that are no part of the request.
import type { Field } from "./declaration.js";
import type { Complain } from "./mistakes.js";
import { type Path, parsePath, stepsOf } from "./paths.js";

/** Whether `steps` lead to the value at `outer`, or to a value inside it. */
export function isWithin(steps: readonly string[], outer: readonly string[]): boolean {
  return outer.every((step, index) => step === steps[index]);
}

function overlap(one: Path, other: Path): boolean {
  return isWithin(stepsOf(one), stepsOf(other)) || isWithin(stepsOf(other), stepsOf(one));
}

/** The paths that a rule reads, which therefore cannot be ignored. */
interface UsedPaths {
  readonly listed: readonly Path[];
  readonly idempotencyKey: Path | undefined;
}

export function ignoredPathsOf(
  written: readonly string[],
  field: Field,
  { listed, idempotencyKey }: UsedPaths,
  complain: Complain,
): Path[] {
  const refuse: Complain = (cause) => complain(`ignore: ${cause}`);
  const paths: Path[] = [];
  for (const text of written) {
    if (text.includes(",")) {
      refuse(`"${text}" holds a comma. Make each path an item of the list.`);
      continue;
    }
    const path = parsePath(text, field, refuse);
    if (!path) continue;
    const inKey = listed.find((other) => overlap(path, other));
    if (inKey)
      refuse(`"${path.text}" overlaps "${inKey.text}" in keys. A value is either compared or ignored.`);
    if (idempotencyKey && overlap(path, idempotencyKey)) {
      refuse(
        `"${path.text}" overlaps the idempotency key "${idempotencyKey.text}", which cannot be ignored.`,
      );
    }
    // Ignoring every element of a list ignores the list, so that its length does not count either.
    paths.push(path.inElement?.length === 0 ? { ...path, inElement: undefined } : path);
  }
  return paths;
}
