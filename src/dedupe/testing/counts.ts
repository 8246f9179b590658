import { inspect } from "node:util";

/** By name. A lone number has the name "". */
export type Counts = ReadonlyMap<string, number>;

export const NOTHING: Counts = new Map();

function numberOf(name: string, value: unknown): number {
  const isNumeric =
    typeof value === "number" ||
    typeof value === "bigint" ||
    (typeof value === "string" && value.trim() !== "");
  if (isNumeric && Number.isFinite(Number(value))) return Number(value);
  throw new TypeError(
    `assertWritesOnce: count must give a number, or an object of numbers, but ${name ? `its member "${name}" is` : "gave"} ${inspect(value, { depth: 1 })}.`,
  );
}

export function countsOf(counted: unknown): Counts {
  const named =
    typeof counted === "object" && counted !== null ? Object.entries(counted) : [["", counted] as const];
  return new Map(named.map(([name, value]) => [name, numberOf(name, value)]));
}

/** A name that one side lacks counts as 0. Results are rounded, so that a total of prices can be compared. */
function combine(one: Counts, other: Counts, operator: (one: number, other: number) => number): Counts {
  const combined = (name: string): number => operator(one.get(name) ?? 0, other.get(name) ?? 0);
  return new Map([...one.keys(), ...other.keys()].map((name) => [name, Number(combined(name).toFixed(6))]));
}

export const change = (before: Counts, after: Counts): Counts =>
  combine(before, after, (from, to) => to - from);

export const sum = (one: Counts, other: Counts): Counts =>
  combine(one, other, (first, second) => first + second);

export const changedNames = (counts: Counts): string[] =>
  [...counts.keys()].filter((name) => counts.get(name) !== 0);

export const areEqual = (one: Counts, other: Counts): boolean =>
  changedNames(change(one, other)).length === 0;

/** Whether some count has moved further than expected, up or down. */
export const exceeds = (actual: Counts, expected: Counts): boolean =>
  [...actual].some(([name, value]) => Math.abs(value) > Math.abs(expected.get(name) ?? 0));

/** As "orders +1, items +2". */
export function describe(counts: Counts): string {
  if (changedNames(counts).length === 0) return "no change";
  return [...counts].map(([name, value]) => `${name} ${value < 0 ? "" : "+"}${value}`.trim()).join(", ");
}
