import { type GraphQLSchema, type GraphQLType, getNullableType, isListType, locatedError } from "graphql";
import { withRejectionsHandled } from "../results/pending.js";
import { isThenable } from "./promises.js";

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
export function isUnfinished(value: unknown, type: GraphQLType | undefined): value is object {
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
export async function finished(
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
