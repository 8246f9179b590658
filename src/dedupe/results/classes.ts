import { COMPILED_PRIVATE_ACCESS } from "../hosts/compilers.js";
import { hasMethods } from "../options.js";

/** A class, whatever its constructor takes. */
export interface Class {
  readonly prototype: object;
}

/** The long form of an entry in `classes`, for a class whose own properties do not hold all of its state. */
export interface ClassCodec {
  readonly type: Class;
  /** Turns an instance into data that can be stored. Synchronous. */
  encode(instance: object): unknown;
  /** Makes an equal instance from that data. Synchronous. */
  decode(stored: unknown): object;
}

/** One entry of `classes`. A bare class has no codec. */
export interface StoredClass {
  readonly name: string;
  readonly type: Class;
  readonly codec: ClassCodec | undefined;
}

export type ClassList = Readonly<Record<string, Class | ClassCodec>>;

/** The classes of an ORM's rows, as far as they are known by now. It gives the same object until that changes. */
export type ClassSource = () => ClassList;

/** Where a ledger has its `ClassSource`. Shared by every copy of this library. */
export const ROW_CLASSES: unique symbol = Symbol.for("graphql-dedupe.row-classes");

const isClass = (value: unknown): value is Class =>
  typeof value === "function" && typeof value.prototype === "object";

/** Reflection does not show private members, so they are looked for in the class's source. */
function usesPrivateMembers(source: string): boolean {
  const namesAfter = (pattern: RegExp): (string | undefined)[] =>
    Array.from(source.matchAll(pattern), ([, name]) => name);
  const statics = namesAfter(/\bstatic\s*(?:(?:async|get|set)\s*)?#([\p{ID_Continue}$]+)/gu);
  const used = namesAfter(/\bthis\s*\??\.#([\p{ID_Continue}$]+)/gu);
  return used.some((name) => !statics.includes(name)) || COMPILED_PRIVATE_ACCESS.test(source);
}

/** Why an instance cannot be rebuilt from its own properties, as far as its class shows. */
export function hiddenStateOf(type: Class): string | undefined {
  for (let link = type.prototype; Object.getPrototypeOf(link); link = Object.getPrototypeOf(link)) {
    if (!Object.hasOwn(link, "constructor")) continue;
    const source = Function.prototype.toString.call(link.constructor);
    const { name } = link.constructor;
    if (usesPrivateMembers(source)) return "has #private members";
    if (/\{\s*\[native code\]\s*\}$/.test(source) && !name.endsWith("Error"))
      return `keeps its state inside the built-in ${name}`;
  }
  return undefined;
}

function storedClassOf(name: string, entry: Class | ClassCodec): StoredClass {
  const option = `createDedupe: classes.${name}`;
  if (isClass(entry)) {
    const hidden = hiddenStateOf(entry);
    if (!hidden) return { name, type: entry, codec: undefined };
    throw new TypeError(
      `${option} ${hidden}, which a replay cannot rebuild. Give it as { type, encode, decode }.`,
    );
  }
  if (hasMethods(entry, "encode", "decode") && isClass(entry.type))
    return { name, type: entry.type, codec: entry };
  throw new TypeError(`${option} must be a class, or { type, encode, decode }.`);
}

/**
 * The `classes` option, checked, and after it the ledger's classes. A class with two names is stored under
 * the first, and read under both.
 */
export class Classes {
  readonly #byName = new Map<string, StoredClass>();
  readonly #byPrototype = new Map<unknown, StoredClass>();
  readonly #source: ClassSource | undefined;
  #ofLedger: ClassList | undefined;

  constructor(option: ClassList = {}, ledger?: object) {
    this.#source = (ledger as { [ROW_CLASSES]?: ClassSource } | undefined)?.[ROW_CLASSES];
    this.#add(option);
  }

  withPrototype(prototype: unknown): StoredClass | undefined {
    this.#askLedger();
    return this.#byPrototype.get(prototype);
  }

  named(name: string): StoredClass | undefined {
    this.#askLedger();
    return this.#byName.get(name);
  }

  #askLedger(): void {
    const list = this.#source?.();
    if (list && list !== this.#ofLedger) this.#add(list);
    this.#ofLedger = list;
  }

  #add(list: ClassList): void {
    for (const [name, entry] of Object.entries(list)) {
      if (this.#byName.has(name)) continue;
      const stored = storedClassOf(name, entry);
      this.#byName.set(name, stored);
      if (!this.#byPrototype.has(stored.type.prototype)) this.#byPrototype.set(stored.type.prototype, stored);
    }
  }
}
