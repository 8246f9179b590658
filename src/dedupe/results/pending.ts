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

/** One result's search. */
class Search {
  readonly #schema: GraphQLSchema | undefined;
  #seen: Set<object> | undefined;
  readonly #pending: object[] = [];

  constructor(schema: GraphQLSchema | undefined) {
    this.#schema = schema;
  }

  from(root: unknown): void {
    if (!mayHoldPromises(root)) return;
    for (let holder: object | undefined = root; holder; holder = this.#pending.pop()) {
      try {
        if (isPlain(holder)) this.#read(holder, "all");
        else if (types.isPromise(holder)) this.#handle(holder);
        else this.#read(holder, "fields");
      } catch {
        // A proxy refused to be read, or a lazy subclass of Promise to be chained. That must not fail the call.
      }
    }
  }

  #handle(promise: Promise<unknown>): void {
    Promise.prototype.then.call(promise, (value) => this.from(value), ignore);
  }

  #read(holder: object, follows: Follows): void {
    const items = itemsOf(holder);
    if (items) {
      for (const item of items) if (mayHoldPromises(item)) this.#offer(item, follows !== "promises");
      return;
    }
    for (const name of Object.getOwnPropertyNames(holder)) {
      const value: unknown = Object.getOwnPropertyDescriptor(holder, name)?.value;
      if (!mayHoldPromises(value)) continue;
      const isWanted = follows === "all" || (follows === "fields" && this.#isField(name));
      if (!this.#offer(value, isWanted) && follows === "fields") this.#peek(value);
    }
  }

  #peek(holder: object): void {
    if (!types.isProxy(holder)) this.#read(holder, "promises");
  }

  #isField(name: string): boolean {
    return this.#schema !== undefined && fieldNamesIn(this.#schema).has(name);
  }

  /** Queues a promise, or a wanted object, unless that was done before. False if the value is neither. */
  #offer(value: object, isWanted: boolean): boolean {
    if (!isWanted && !types.isPromise(value)) return false;
    this.#seen ??= new Set();
    if (!this.#seen.has(value)) this.#pending.push(value);
    this.#seen.add(value);
    return true;
  }
}

/** Returns the result, whose promises may now reject before GraphQL reads them. */
export function withRejectionsHandled<T>(result: T, schema: GraphQLSchema | undefined): T {
  if (mayHoldPromises(result)) new Search(schema).from(result);
  return result;
}
