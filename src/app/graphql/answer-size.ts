// The limits that depend on the data, and so are checked while an operation runs, and the reads that they allow.
import type { GraphQLFormattedError, GraphQLResolveInfo } from "graphql";
import type { Context } from "../context.js";
import { badInput, SERVER_BUSY } from "../errors.js";
import { MAX_COST, MEMORY_PER_COST } from "./limits.js";
import { SizeCalculator } from "./operation-size.js";
import type { PageSource } from "./pagination.js";

export const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

// Estimates of memory, in bytes.
/** A list's row is read whole, whichever of its fields are selected. */
const MEMORY_PER_ROW = 400;
/** Text is held as a value, in the JSON, and in the socket's buffer. */
const MEMORY_PER_TEXT_BYTE = 4;

/** This much text takes about as long to read and send as one value. */
const TEXT_BYTES_PER_WEIGHT = 200;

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

/** The cost of the field that is being resolved, with all that is selected under it. */
function costOf(info: GraphQLResolveInfo): number {
  const calculator = new SizeCalculator(info.schema, (name) => info.fragments[name], info.variableValues);
  return calculator.measure(info.fieldNodes, info.parentType).cost;
}

/** Reads what the operation's cost did not cover, and reserves its memory in its turn. Null after a refusal. */
async function readExtra<T>(
  { weight, bytes }: { weight: number; bytes: number },
  context: Context,
  read: () => Promise<T>,
): Promise<T | null> {
  if (!context.refusal && !context.reads.expect(weight)) context.refusal = SERVER_BUSY;
  return context.refusal ? null : context.reads.run(() => (reserve(bytes, context) ? read() : null), weight);
}

/** The source, with its reads made as part of this request. A page's cost was counted before the operation ran. */
export function pagesFor<Row>(
  { table, list, count }: PageSource<Row>,
  { reads }: Context,
  info: GraphQLResolveInfo,
): PageSource<Row> {
  return {
    table,
    list: (range) => reads.run(() => list(range), costOf(info)),
    count: () => reads.run(count),
  };
}

/** Counts and reads a list whose length could not be known before the operation ran. */
export async function readList<Row>(
  length: number,
  context: Context,
  info: GraphQLResolveInfo,
  read: () => Promise<Row[]>,
): Promise<Row[]> {
  const cost = (length - 1) * (costOf(info) - 1);
  context.cost += cost;
  if (context.cost > MAX_COST) {
    throw badInput(
      "first",
      `must be smaller: with these ${info.fieldName}, the cost passes the limit of ${MAX_COST}`,
    );
  }
  const bytes = cost * MEMORY_PER_COST + length * MEMORY_PER_ROW;
  return (await readExtra({ weight: cost + length, bytes }, context, read)) ?? [];
}

function countText(bytes: number, context: Context): void {
  context.textBytes += bytes;
  if (context.textBytes > MAX_ANSWER_BYTES) context.refusal ??= ANSWER_TOO_LARGE;
}

/** Counts a text before it is read, so that an answer that is too large is never held in memory. */
export async function readText(
  bytes: number,
  context: Context,
  read: () => Promise<string>,
): Promise<string> {
  countText(bytes, context);
  const size = { weight: bytes / TEXT_BYTES_PER_WEIGHT, bytes: bytes * MEMORY_PER_TEXT_BYTE };
  return chargedText((await readExtra(size, context, read)) ?? "", context, bytes);
}

/** The value for a field that holds users' text. `chargedBytes` of it were counted before it was read. */
export function chargedText(text: string, context: Context, chargedBytes = 0): string {
  if (context.refusal) return "";
  const bytes = Buffer.byteLength(JSON.stringify(text)) - chargedBytes;
  countText(bytes, context);
  return reserve(bytes * MEMORY_PER_TEXT_BYTE, context) ? text : "";
}
