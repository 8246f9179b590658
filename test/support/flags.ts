import { InvalidArgumentError } from "commander";

/** A commander parser for a flag that takes a whole number. */
export function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^\s*\d+\s*$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more, in digits only.`);
  };
}
