import {
  type GraphQLNamedType,
  type GraphQLResolveInfo,
  getNamedType,
  isScalarType,
  isSpecifiedScalarType,
} from "graphql";
import { isNamedLikePassword } from "../identity/passwords.js";
import { memberReadBy } from "./absent.js";
import { itemsOf } from "./pending.js";
import { firstSelected, objectTypesOf } from "./selection.js";

/** So that the field `pinCode` shows the member `pin_code`. */
const lettersOf = (name: string): string => name.replaceAll("_", "").toLowerCase();

/** Stands for the type of what is stored whole: a custom scalar's contents, or what an `encode` has made. */
const WHOLE = Symbol();

/** Tells which members of one result are named like a password, and are not shown by their GraphQL type. */
export class PasswordFilter {
  readonly #info: GraphQLResolveInfo;
  /** Undefined once it has been visited, which most results never need. */
  #result: unknown;
  readonly #visited = new Map<object, Set<GraphQLNamedType | typeof WHOLE>>();
  /** The members that are named like a field of their object's type. */
  readonly #shown = new Map<object, Set<string>>();

  constructor(result: unknown, info: GraphQLResolveInfo) {
    this.#result = result;
    this.#info = info;
  }

  keepWhole(value: unknown): void {
    this.#visit(value, WHOLE);
  }

  withholds(holder: object, name: string): boolean {
    if (!isNamedLikePassword(name)) return false;
    const { value, get } = Object.getOwnPropertyDescriptor(holder, name) ?? {};
    if (!get && (value == null || typeof value === "boolean")) return false;
    this.#visit(this.#result, getNamedType(this.#info.returnType));
    this.#result = undefined;
    if (this.#visited.get(holder)?.has(WHOLE)) return false;
    const shown = this.#shown.get(holder);
    // Some resolver may yet give an object its type, as when it wraps the row of `ledger.once` in a payload.
    return shown
      ? !shown.has(name)
      : !firstSelected((field) => lettersOf(field) === lettersOf(name), this.#info);
  }

  #visit(value: unknown, given: GraphQLNamedType | typeof WHOLE): void {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
    const type = isScalarType(given) && !isSpecifiedScalarType(given) ? WHOLE : given;
    const types = this.#visited.get(value) ?? new Set();
    if (types.has(type)) return;
    this.#visited.set(value, types.add(type));
    for (const item of itemsOf(value) ?? []) this.#visit(item, type);
    const owners = type === WHOLE ? [] : objectTypesOf(value, type, this.#info.schema);
    const fields = Array.isArray(value) ? [] : owners.flatMap((owner) => Object.values(owner.getFields()));
    for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(value))) {
      if (type === WHOLE) this.#visit(member.value, WHOLE);
      for (const field of fields.filter(
        (each) => lettersOf(memberReadBy(each) ?? each.name) === lettersOf(name),
      )) {
        this.#shown.set(value, (this.#shown.get(value) ?? new Set()).add(name));
        this.#visit(member.value, getNamedType(field.type));
      }
    }
  }
}
