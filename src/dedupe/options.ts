import { nearest } from "./nearest.js";

/** What an option must be, in words and as a test. */
export type Check = readonly [expected: string, accepts: (value: unknown) => boolean];

/** Node's timers fire at once when given more. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const A_FUNCTION: Check = ["a function", (value) => typeof value === "function"];

export function integer(min: number, max = MAX_TIMER_MS): Check {
  return [
    `a whole number from ${min} to ${max}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value >= min && value <= max,
  ];
}

export function hasMethods(value: unknown, ...names: string[]): boolean {
  return names.every((name) => typeof (value as Record<string, unknown> | null)?.[name] === "function");
}

/** Throws on the first unknown or bad option. An undefined one counts as not given. */
export function checkOptions(owner: string, options: object, checks: Readonly<Record<string, Check>>): void {
  for (const [name, value] of Object.entries(options)) {
    const check = Object.hasOwn(checks, name) ? checks[name] : undefined;
    if (!check)
      throw new TypeError(`${owner}: unknown option "${name}". ${nearest(name, Object.keys(checks))}`);
    if (value !== undefined && !check[1](value))
      throw new TypeError(`${owner}: ${name} must be ${check[0]}.`);
  }
}
