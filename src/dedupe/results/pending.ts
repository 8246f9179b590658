import { types } from "node:util";
import { type GraphQLSchema, isObjectType } from "graphql";

// GraphQL gets a result only after the store has answered. A promise in it that rejects before then
// would count as unhandled, and end the process. So each gets a handler at once, and GraphQL still
// sees its rejection later.
//
// The search must start no work, so it calls no getter and no `then` but that of Promise itself. It must
// not wander through an ORM either. From a class instance it follows the members that are named like a
// field of the schema, and looks only one step into the others.

const ignore = (): void => {};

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

/** Calls `visit` for each object that the holder holds. The items of a collection have no name. */
function forEachHeld(holder: object, visit: (value: object, name?: string) => void): void {
  if (ArrayBuffer.isView(holder)) return;
  const offer = (value: unknown, name?: string): void => {
    if (typeof value === "object" && value !== null) visit(value, name);
  };
  try {
    if (Array.isArray(holder)) for (let index = 0; index < holder.length; index++) offer(holder[index]);
    else if (holder instanceof Set) Set.prototype.forEach.call(holder, (item) => offer(item));
    else if (holder instanceof Map) Map.prototype.forEach.call(holder, (item) => offer(item));
    else {
      for (const name of Object.getOwnPropertyNames(holder))
        offer(Object.getOwnPropertyDescriptor(holder, name)?.value, name);
    }
  } catch {
    // A proxy refused to be read. The write is done, so that must not fail the call.
  }
}

function search(root: object, schema: GraphQLSchema | undefined, seen: Set<object>): void {
  const pending = [root];
  const follow = (value: object): void => {
    if (seen.has(value)) return;
    seen.add(value);
    pending.push(value);
  };
  const followIfPromise = (value: object): void => {
    if (types.isPromise(value)) follow(value);
  };
  for (const holder of pending) {
    if (isPlain(holder)) forEachHeld(holder, follow);
    else if (types.isPromise(holder)) handle(holder, schema, seen);
    else {
      forEachHeld(holder, (value, name) => {
        if (name === undefined || types.isPromise(value) || (schema && fieldNamesIn(schema).has(name)))
          follow(value);
        else forEachHeld(value, followIfPromise);
      });
    }
  }
}

function handle(promise: Promise<unknown>, schema: GraphQLSchema | undefined, seen: Set<object>): void {
  try {
    Promise.prototype.then.call(promise, (value) => void search([value], schema, seen), ignore);
  } catch {
    // A lazy subclass of Promise cannot be chained this way. It has not started, so it cannot reject.
  }
}

/** Returns the result, whose promises may now reject before GraphQL reads them. */
export function withRejectionsHandled<T>(result: T, schema: GraphQLSchema | undefined): T {
  if (typeof result === "object" && result !== null) search(result, schema, new Set<object>().add(result));
  return result;
}
