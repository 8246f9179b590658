import type { GraphQLSchema } from "graphql";
import { POTHOS_BRAND, pothosTypeName } from "../hosts/pothos.js";
import { ANSWER_MARKS } from "../hosts/subschema-answers.js";
import type { PasswordFilter } from "./passwords.js";

// The own properties that devalue leaves out or refuses: those that are not enumerable, those with a
// symbol for a key, and those of a class instance, an array, a Date, a Map or a Set.

/** One own property as it is stored. The name of a symbol is its key for `Symbol.for`. */
export type Member = [name: string, flags: number, value: unknown];

const NOT_ENUMERABLE = 1;
const SYMBOL_KEY = 2;

/** The value of a member that is not stored. In a replay, reading the member throws. */
export const WITHHELD: object = {};

const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** Whether the property is no part of the value: it serves printing, debugging or a gateway's planning. */
function isIncidental(holder: object, key: string | symbol): boolean {
  if (typeof key === "symbol") return key === INSPECT || ANSWER_MARKS.includes(key);
  return key === "stack" && holder instanceof Error;
}

/** The keys that devalue does not store of this plain object or collection. */
export function keysBeyondDevalue(holder: object, isRecord: boolean): (string | symbol)[] {
  const symbols = Object.getOwnPropertySymbols(holder);
  const names = Object.getOwnPropertyNames(holder);
  let others = names;
  // An array lists its indexes first, then `length`, and then all else.
  if (Array.isArray(holder)) others = names.slice(names.lastIndexOf("length") + 1);
  else if (isRecord) {
    if (names.length === Object.keys(holder).length) return symbols;
    others = names.filter((name) => !Object.prototype.propertyIsEnumerable.call(holder, name));
  }
  return others.length === 0 ? symbols : [...others, ...symbols];
}

export interface MemberPolicy {
  readonly schema: GraphQLSchema | undefined;
  /** Whether to store the value of a property that is not enumerable. */
  canStore(value: unknown): boolean;
  readonly leftOut: Set<string>;
  /** Given for a field's result, and not for a step's value or what a codec has encoded. */
  readonly passwords: PasswordFilter | undefined;
}

/**
 * These properties of the holder, ready to store. An enumerable one is data, so the holder cannot be
 * stored without it. Any other is often a client or a connection, and is left out if need be.
 */
export function membersOf(
  holder: object,
  keys: readonly (string | symbol)[],
  policy: MemberPolicy,
): Member[] {
  const members: Member[] = [];
  for (const key of keys) {
    const descriptor = Object.getOwnPropertyDescriptor(holder, key);
    if (!descriptor || isIncidental(holder, key)) continue;
    const name = typeof key === "string" ? key : Symbol.keyFor(key);
    const flags = typeof key === "string" ? 0 : SYMBOL_KEY;
    if (typeof key === "string" && policy.passwords?.withholds(holder, key)) {
      members.push([key, NOT_ENUMERABLE, WITHHELD]);
      continue;
    }
    if (descriptor.enumerable) {
      if (name === undefined) throw new Error(`It has a member with the key ${String(key)}.`);
      members.push([name, flags, Reflect.get(holder, key)]);
      continue;
    }
    const value = key === POTHOS_BRAND ? pothosTypeName(descriptor.value, policy.schema) : descriptor.value;
    // A hidden getter is not called, since it may load a relation.
    if (name !== undefined && !descriptor.get && policy.canStore(value)) {
      members.push([name, flags | NOT_ENUMERABLE, value]);
      continue;
    }
    policy.leftOut.add(String(key));
    // A resolver must not compute with undefined in its place. A class's own getter may load it afresh.
    if (policy.passwords && typeof key === "string" && !(key in (Object.getPrototypeOf(holder) ?? {})))
      members.push([key, NOT_ENUMERABLE, WITHHELD]);
  }
  return members;
}

/** It is not enumerable, so that its holder can still be copied and printed. */
function withheld(holder: object, name: string): PropertyDescriptor {
  return {
    get() {
      throw new Error(
        `This is a replay, and the member ${name} of its result was not stored. Load it afresh, or use the codec option.`,
      );
    },
    set: (value) => defineMembers(holder, [[name, 0, value]]),
  };
}

/** Runs no setter of the holder's class. */
export function defineMembers(holder: object, members: readonly Member[]): void {
  for (const [name, flags, value] of members) {
    Object.defineProperty(holder, flags & SYMBOL_KEY ? Symbol.for(name) : name, {
      ...(value === WITHHELD ? withheld(holder, name) : { value, writable: true }),
      enumerable: !(flags & NOT_ENUMERABLE),
      configurable: true,
    });
  }
}
