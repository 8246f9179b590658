import { toError } from "graphql/jsutils/toError.js";

// What the guard does about promises inside a resolver's result.

export const isThenable = (value: unknown): boolean =>
  typeof (value as PromiseLike<unknown> | null)?.then === "function";

const ignore = (): void => {};

/** A resolver that returns a list of promises is still writing. GraphQL reports an Error item as it would a rejected one. */
export function itemsSettled(items: readonly unknown[]): Promise<unknown[]> {
  return Promise.all(
    items.map((item) => Promise.resolve(item).then((value) => withRejectionsHandled(value), toError)),
  );
}

function isPlain(value: object): boolean {
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}

/**
 * GraphQL gets a result only after the store has answered. A promise in it that rejects before then
 * would count as unhandled, and end the process. Getters and other thenables may start work, and
 * entities may lead to a whole ORM, so none of those is touched.
 */
export function withRejectionsHandled(result: unknown, followed?: Set<object>): unknown {
  if (typeof result !== "object" || result === null || ArrayBuffer.isView(result)) return result;
  const holders = new Set([result]);
  for (const holder of holders) {
    for (const name of Object.keys(holder)) {
      const value: unknown = Object.getOwnPropertyDescriptor(holder, name)?.value;
      if (value instanceof Promise && !followed?.has(value)) {
        followed = (followed ?? new Set<object>()).add(value);
        value.then((inner) => withRejectionsHandled(inner, followed)).catch(ignore);
      } else if (typeof value === "object" && value !== null && isPlain(value)) {
        holders.add(value);
      }
    }
  }
  return result;
}
