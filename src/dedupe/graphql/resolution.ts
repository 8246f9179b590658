// Runs a resolver to its end, and tells its success from its failure.
import {
  type GraphQLResolveInfo,
  type GraphQLSchema,
  type GraphQLType,
  getNullableType,
  isListType,
  locatedError,
  responsePathAsArray,
} from "graphql";
import type { Call, Ending } from "../engine/call.js";
import { warn } from "../engine/reporting.js";
import { isWrappedError, unwrapError } from "../hosts/pothos.js";
import { isForwarded } from "../hosts/stitching.js";
import { isThenable, synchronous } from "../promises.js";
import { isRejection } from "../rejections.js";
import { withRejectionsHandled } from "../results/pending.js";

/** A call that GraphQL makes to a resolver. */
export interface FieldCall extends Call {
  readonly info: GraphQLResolveInfo;
  readonly resolver: () => unknown;
}

// A resolver that returns a generator, or a list of promises, is still writing. The guard runs such a
// list to its end before it judges the call, and gives GraphQL an array.

/** The collections that were read into arrays, by array. */
const collections = new WeakMap<object, object>();

/** The result for the user's hooks: a collection as the resolver returned it, since it can be read again. */
export function asReturned(result: unknown): unknown {
  return (Array.isArray(result) && collections.get(result)) || result;
}

function itemTypeOf(type: GraphQLType | undefined): GraphQLType | undefined {
  const nullable = getNullableType(type);
  return isListType(nullable) ? nullable.ofType : undefined;
}

/** Whether the value is a list with work still to do. */
function isUnfinished(value: unknown, type: GraphQLType | undefined): value is object {
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value) && value.some(isThenable)) return true;
  const isIterable = Symbol.iterator in value || Symbol.asyncIterator in value;
  const itemType = isIterable && !ArrayBuffer.isView(value) && itemTypeOf(type);
  if (!itemType) return false;
  if (!Array.isArray(value)) return true;
  return itemTypeOf(itemType) !== undefined && value.some((item) => isUnfinished(item, itemType));
}

/** GraphQL reports an Error item as it would a rejected one. */
const asError = (reason: unknown): unknown =>
  reason instanceof Error ? reason : locatedError(reason, undefined).originalError;

async function finishedItem(
  item: unknown,
  type: GraphQLType | undefined,
  schema: GraphQLSchema,
): Promise<unknown> {
  try {
    const value = withRejectionsHandled(isThenable(item) ? await item : item, schema);
    return isUnfinished(value, type) ? await finished(value, type, schema) : value;
  } catch (reason) {
    return asError(reason);
  }
}

/** The list's items, once all are settled. Rejects if its iterator throws, but not before then. */
async function finished(
  list: object,
  type: GraphQLType | undefined,
  schema: GraphQLSchema,
): Promise<unknown[]> {
  const itemType = itemTypeOf(type);
  const pending: Promise<unknown>[] = [];
  try {
    if (Symbol.iterator in list) {
      for (const item of list as Iterable<unknown>) pending.push(finishedItem(item, itemType, schema));
    } else {
      for await (const item of list as AsyncIterable<unknown>)
        pending.push(finishedItem(item, itemType, schema));
    }
  } catch (error) {
    await Promise.all(pending);
    throw error;
  }
  const items = await Promise.all(pending);
  if (!Array.isArray(list) && !("next" in list)) collections.set(items, list);
  return items;
}

const isError = (value: unknown): boolean => value instanceof Error || isWrappedError(value);

/**
 * Whether the error is that of a field inside the result. A gateway runs the write and its selection as
 * one request, so a non-null child's error arrives in place of the result, though the write succeeded.
 * `listDepth` is 1 for an item of the result.
 */
function isChildError(error: unknown, call: FieldCall, listDepth = 0): boolean {
  if (!(error instanceof Error)) return false;
  const { path, errors } = error as { path?: unknown; errors?: unknown };
  if (!Array.isArray(path))
    return Array.isArray(errors) && errors.some((each) => isChildError(each, call, listDepth));
  // Not `instanceof`: a gateway may have its own copy of graphql.
  if (Reflect.get(error, Symbol.toStringTag) !== "GraphQLError") return false;
  const own = responsePathAsArray(call.info.path);
  return path.length > own.length + listDepth && own.every((key, index) => key === path[index]);
}

/**
 * Whether a returned value means that nothing was written. If the `isFailure` hook is broken the value
 * counts as a success, since freeing the keys of a real write would let its duplicate in.
 */
export function isFailure(call: FieldCall, result: unknown): boolean {
  if (isError(result)) return !isChildError(result, call);
  if (Array.isArray(result) && result.length > 0 && result.every(isError))
    return !result.some((item) => isChildError(item, call, 1));
  try {
    return Boolean(synchronous(call.settings.isFailure?.(asReturned(result), call.info), "It"));
  } catch (error) {
    warn(
      call,
      "HOOK_FAILED",
      `isFailure failed on ${call.rule.field}, so the call counts as a success: ${String(error)}`,
    );
    return false;
  }
}

export async function resolveFully(call: FieldCall): Promise<Ending> {
  const { parentType, returnType, schema } = call.info;
  let result: unknown;
  try {
    result = withRejectionsHandled(await call.resolver(), schema);
    if (isUnfinished(result, returnType)) result = await finished(result, returnType, schema);
  } catch (error) {
    // A resolver's own error may have any path, as that of a validation does.
    if (!isChildError(error, call) || !isForwarded(schema, parentType.name, call.rule.definition))
      return { kind: "threw", error };
    // The write succeeded. GraphQL reports a returned error as if it had been thrown.
    result = error;
  }
  if (!isRejection(result))
    return { kind: call.front.isFailure(call, result) ? "failed" : "succeeded", result };
  // A refusal by the ledger must reach the client as one by the store does.
  unwrapError(result);
  return { kind: "threw", error: result };
}
