import { types } from "node:util";
import { type GraphQLSchema, isObjectType } from "graphql";
import { ignore } from "../promises.js";

// GraphQL gets a result only after the store has answered. A promise in it that rejects before then
// would count as unhandled, and end the process. So each gets a handler at once, and GraphQL still
// sees its rejection later.
//
// The search must start no work, so it calls no getter and no `then` but that of Promise itself. It must
// not wander through an ORM either. From a class instance it follows the members that are named like a
// field of the schema, and looks only one step into the others.

/** Which of an object's members the search goes into. It always takes the promises. */
type Follows = "all" | "fields" | "promises";

const fieldNamesBySchema = new WeakMap<GraphQLSchema, ReadonlySet<string>>();

function fieldNamesIn(schema: GraphQLSchema): ReadonlySet<string> {
  let names = fieldNamesBySchema.get(schema);
  if (!names) {
    const objectTypes = Object.values(schema.getTypeMap()).filter(isObjectType);
    names = new Set(objectTypes.flatMap((type) => Object.keys(type.getFields())));
    fieldNamesBySchema.set(schema, names);
  }
  return names;
}

function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Array.isArray(value);
}

/** What an array, a Set or a Map holds. Undefined for any other object. */
export function itemsOf(holder: object): Iterable<unknown> | undefined {
  if (Array.isArray(holder)) return holder;
  if (holder instanceof Set) return Set.prototype.values.call(holder);
  return holder instanceof Map ? Map.prototype.values.call(holder) : undefined;
}

const mayHoldPromises = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !(value instanceof Date) && !ArrayBuffer.isView(value);

/** Offers what the search goes into next. */
function read(
  holder: object,
  follows: Follows,
  schema: GraphQLSchema | undefined,
  offer: (next: object) => void,
): void {
  const items = itemsOf(holder);
  for (const item of items ?? []) {
    if (mayHoldPromises(item) && (follows !== "promises" || types.isPromise(item))) offer(item);
  }
  for (const name of items ? [] : Object.getOwnPropertyNames(holder)) {
    const value: unknown = Object.getOwnPropertyDescriptor(holder, name)?.value;
    if (!mayHoldPromises(value)) continue;
    const isWanted = follows === "all" || (follows === "fields" && schema && fieldNamesIn(schema).has(name));
    if (isWanted || types.isPromise(value)) offer(value);
    else if (follows === "fields" && !types.isProxy(value)) read(value, "promises", schema, offer);
  }
}

/** `seen` lasts for one result, including what its promises resolve to. */
function search(root: unknown, schema: GraphQLSchema | undefined, seen: Set<object>): void {
  const queue = mayHoldPromises(root) ? [root] : [];
  const offer = (next: object): void => {
    if (!seen.has(next)) queue.push(next);
    seen.add(next);
  };
  for (const holder of queue) {
    try {
      if (!types.isPromise(holder)) read(holder, isPlain(holder) ? "all" : "fields", schema, offer);
      else Promise.prototype.then.call(holder, (value) => search(value, schema, seen), ignore);
    } catch {
      // A proxy refused to be read, or a lazy subclass of Promise to be chained. That must not fail the call.
    }
  }
}

/** Returns the result, whose promises may now reject before GraphQL reads them. */
export function withRejectionsHandled<T>(result: T, schema: GraphQLSchema | undefined): T {
  if (mayHoldPromises(result)) search(result, schema, new Set());
  return result;
}
