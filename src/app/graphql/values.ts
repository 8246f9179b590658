import { badInput } from "../errors.js";

/** No row has this id. */
export const NO_ID = 0;

/** Accepts only one spelling of an id: if "01" were user 1 too, the same order could pass as a different one. */
export function parseId(text: string): number {
  return /^[1-9]\d{0,14}$/.test(text) ? Number(text) : NO_ID;
}

export function checkRange(argument: string, value: number, min: number, max: number): void {
  if (value < min || value > max) throw badInput(argument, `must be from ${min} to ${max}`);
}

/** PostgreSQL refuses NUL, and UTF-8 cannot hold half of a surrogate pair. */
export function checkText(argument: string, text: string, maxLength: number): void {
  // A character is one or two UTF-16 units, so only lengths in between need counting.
  if (text.length > maxLength && (text.length > 2 * maxLength || [...text].length > maxLength)) {
    throw badInput(argument, `must have at most ${maxLength} characters`);
  }
  if (text.includes("\0") || !text.isWellFormed())
    throw badInput(argument, "must hold no NUL or lone surrogate");
}

/** For a name or a SKU. */
export function checkLabel(argument: string, text: string): void {
  if (text.trim() === "") throw badInput(argument, "must not be blank");
  checkText(argument, text, 200);
}
