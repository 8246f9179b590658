// The limits that depend on the data, and so are checked while an operation runs.
import type { GraphQLFormattedError, GraphQLResolveInfo } from "graphql";
import type { Context } from "../context.js";
import { badInput, SERVER_BUSY } from "../errors.js";
import { MAX_COST, MEMORY_PER_COST } from "./limits.js";
import { SizeCalculator } from "./operation-size.js";

export const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

// Estimates of memory, in bytes.
/** A list's row is read whole, whichever of its fields are selected. */
const MEMORY_PER_ROW = 400;
/** Text is held as a value, in the JSON, and in the socket's buffer. */
const MEMORY_PER_TEXT_BYTE = 4;

export const ANSWER_TOO_LARGE: GraphQLFormattedError = {
  message: `The answer is over the limit of ${MAX_ANSWER_BYTES} bytes. Ask for smaller pages with \`first\`, or for fewer fields. Any mutation in the operation has run.`,
  extensions: { code: "BAD_USER_INPUT", retryable: false },
};

/**
 * An answer may reuse the memory that was reserved for the request's body. So an order that was written
 * is not then refused for reading back its own items.
 */
export function spareBytesFor(bodyBytes: number): number {
  return 16 * 1024 + 40 * bodyBytes;
}

/** Sets the refusal in place of throwing it, since tens of thousands of fields would each report it. */
function reserve(bytes: number, context: Context): boolean {
  const lacking = bytes - context.spareBytes;
  context.spareBytes = Math.max(0, -lacking);
  if (lacking > 0 && !context.refusal && !context.reservation.grow(lacking)) context.refusal = SERVER_BUSY;
  return !context.refusal;
}

/** Counts a list whose length could not be known before the operation ran. False if it is not to be read. */
export function chargeForList(length: number, context: Context, info: GraphQLResolveInfo): boolean {
  const calculator = new SizeCalculator(info.schema, (name) => info.fragments[name], info.variableValues);
  const cost = (length - 1) * (calculator.measure(info.fieldNodes, info.parentType).cost - 1);
  context.cost += cost;
  if (context.cost > MAX_COST) {
    throw badInput(
      "first",
      `must be smaller: with these ${info.fieldName}, the cost passes the limit of ${MAX_COST}`,
    );
  }
  return reserve(cost * MEMORY_PER_COST + length * MEMORY_PER_ROW, context);
}

/** Counts text towards the answer's size. False if it is not to be read. */
export function chargeForBytes(bytes: number, context: Context): boolean {
  context.textBytes += bytes;
  if (context.textBytes > MAX_ANSWER_BYTES) context.refusal ??= ANSWER_TOO_LARGE;
  return reserve(bytes * MEMORY_PER_TEXT_BYTE, context);
}

/** The value for a field that holds users' text. `chargedBytes` of it were counted before it was read. */
export function chargedText(text: string, context: Context, chargedBytes = 0): string {
  if (context.refusal) return "";
  return chargeForBytes(Buffer.byteLength(JSON.stringify(text)) - chargedBytes, context) ? text : "";
}
