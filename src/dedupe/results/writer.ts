import { DevalueError, stringify } from "devalue";
import type { GraphQLSchema } from "graphql";
import { isAnswer } from "../hosts/subschema-answers.js";
import type { Classes, StoredClass } from "./classes.js";
import { enumNamesIn } from "./enums.js";
import { StoredAnswer } from "./gateway.js";
import { keysBeyondDevalue, type Member, type MemberPolicy, membersOf, WITHHELD } from "./members.js";
import type { PasswordFilter } from "./passwords.js";
import { withRejectionsHandled } from "./pending.js";

// The text made here is a stored format: see docs/contributing/formats.md before changing it.

/** What devalue cannot store by itself. It is stored under the tag "Dedupe". */
export type Special =
  | [kind: "enum", name: string]
  | [kind: "members", empty: object, contents: object, members: Member[]]
  | [kind: "instance", name: string, members: Member[], hasOwnConstructor: boolean]
  | [kind: "encoded", name: string, data: unknown]
  | [kind: "withheld"]
  | [kind: "answer", fields: StoredAnswer["fields"]];

/** devalue would store a subclass of these as its base class. */
const COLLECTIONS = [Array, Date, Map, Set];

/** An empty object of the value's kind, which a cycle can point to, and what devalue stores of the value. */
function emptyAndContents(value: object, withheld: readonly string[]): [object, object] {
  if (Array.isArray(value)) return [[], value.slice()];
  if (value instanceof Date) return [new Date(value), {}];
  if (value instanceof Map) return [new Map(), new Map(value)];
  if (value instanceof Set) return [new Set(), new Set(value)];
  const entries = Object.entries(value).filter(([name]) => !withheld.includes(name));
  return [Object.getPrototypeOf(value) ? {} : Object.create(null), Object.fromEntries(entries)];
}

function notListed(instance: object): Error {
  const name = instance.constructor?.name || "a class with no name";
  return new Error(`It holds an instance of ${name}. List that class in the classes option.`);
}

function reasonFor(error: unknown): unknown {
  if (!(error instanceof DevalueError)) return error;
  const { value, path } = error as { value: unknown; path: string };
  const at = path.startsWith(".") ? ` at ${path}` : "";
  if (typeof value !== "object" || value === null) return new Error(`It holds a ${typeof value}${at}.`);
  if ("then" in value) return new Error(`It holds a promise${at}.`);
  return error.message.includes("non-POJO") ? notListed(value) : error;
}

/** Writes one value as devalue's text, and notes what that took. */
export class Writer implements MemberPolicy {
  /** The kinds of `Special` in the text. */
  readonly kinds: Set<Special[0]> = new Set();
  /** The names of the members that the text lacks. */
  readonly leftOut: Set<string> = new Set();
  /** Whether the value holds a subschema's answer that is still keyed by aliases. */
  metAnswer = false;
  readonly #classes: Classes;
  readonly #enums: ReadonlyMap<unknown, string> | undefined;
  readonly #objects: object[] = [];
  readonly #storable = new Map<unknown, boolean>();
  #isTrial = false;

  constructor(
    classes: Classes,
    readonly schema: GraphQLSchema | undefined,
    readonly passwords: PasswordFilter | undefined,
  ) {
    this.#classes = classes;
    const enums = schema && enumNamesIn(schema);
    this.#enums = enums?.size ? enums : undefined;
  }

  /** Throws the reason if the value cannot be stored. */
  write(value: unknown): string {
    try {
      return stringify(value, { Dedupe: (part) => this.#reduce(part), Buffer: reduceBuffer });
    } catch (error) {
      // The getters that were read may have made promises that nobody else will see.
      withRejectionsHandled(this.#objects, this.schema);
      throw reasonFor(error);
    }
  }

  canStore(value: unknown): boolean {
    if (Object(value) !== value && typeof value !== "symbol") return true;
    // A trial skips hidden members: each gets its own trial, and they may lead in a circle.
    if (this.#isTrial) return false;
    if (!this.#storable.has(value)) this.#storable.set(value, this.#passesTrial(value));
    return this.#storable.get(value) === true;
  }

  #passesTrial(value: unknown): boolean {
    const trial = new Writer(this.#classes, this.schema, undefined);
    trial.#isTrial = true;
    try {
      trial.write(value);
      return true;
    } catch {
      return false;
    }
  }

  #reduce(value: unknown): Special | undefined {
    if (typeof value !== "object" && !this.#enums) return undefined;
    const enumName = this.#enums?.get(value);
    let special: Special | undefined;
    if (enumName) special = ["enum", enumName];
    else if (typeof value === "object" && value !== null) special = this.#reduceObject(value);
    if (special) this.kinds.add(special[0]);
    return special;
  }

  #reduceObject(value: object): Special | undefined {
    if (value === WITHHELD) return ["withheld"];
    this.#objects.push(value);
    const prototype: object | null = Object.getPrototypeOf(value);
    if (prototype === Object.prototype || prototype === null) return this.#withMembers(value, true);
    if (prototype === Array.prototype || prototype === Date.prototype) return this.#withMembers(value, false);
    const listed = this.#classes.withPrototype(prototype);
    if (listed) return this.#asInstance(value, listed);
    if (value instanceof StoredAnswer) return ["answer", this.#whole(value.fields)];
    const collection = COLLECTIONS.find((type) => value instanceof type);
    if (collection && prototype !== collection.prototype) throw notListed(value);
    if (collection || Array.isArray(value)) return this.#withMembers(value, false);
    // A plain object of another realm, as under Jest.
    return Object.getPrototypeOf(prototype) === null ? this.#withMembers(value, true) : undefined;
  }

  #whole<T>(data: T): T {
    this.passwords?.keepWhole(data);
    return data;
  }

  #withMembers(value: object, isRecord: boolean): Special | undefined {
    const withheld = isRecord
      ? Object.keys(value).filter((name) => this.passwords?.withholds(value, name))
      : [];
    const keys = [...keysBeyondDevalue(value, isRecord), ...withheld];
    if (keys.length === 0) return undefined;
    this.metAnswer ||= isAnswer(value);
    return ["members", ...emptyAndContents(value, withheld), membersOf(value, keys, this)];
  }

  #asInstance(instance: object, { name, type, codec }: StoredClass): Special {
    if (codec) return ["encoded", name, this.#whole(codec.encode(instance))];
    // decimal.js, which Prisma uses, gives each instance its class as an own property.
    const hasOwnConstructor = Object.getOwnPropertyDescriptor(instance, "constructor")?.value === type;
    const keys = Reflect.ownKeys(instance).filter((key) => !(hasOwnConstructor && key === "constructor"));
    const members = membersOf(instance, keys, this);
    this.#objects.push(members);
    const method = members.find(([, , value]) => typeof value === "function" && !this.#enums?.has(value));
    if (method) throw new Error(`It holds a function at ${name}.${method[0]}.`);
    return ["instance", name, members, hasOwnConstructor];
  }
}

function reduceBuffer(value: unknown): unknown {
  return typeof value === "object" && Buffer.isBuffer(value) && [value.toString("base64")];
}
