import { type GraphQLField, type GraphQLResolveInfo, type GraphQLSchema, isObjectType } from "graphql";
import { NEST_PROPERTIES } from "../hosts/nestjs.js";
import { exposedMemberOf } from "../hosts/pothos.js";
import { objectTypesOf, type Place, placeOfResult, selectedOf } from "./selection.js";

// A resolver may load only the columns that its call selects. A repeat that selects more would get null for
// the rest. So a result is stored with the selected paths at which it has no member, which rightly are null,
// and a repeat that finds any other member absent is refused.

/** Undefined if the field has a resolver of its own, as opposed to one that a framework has written. */
export const memberReadBy = (field: GraphQLField<unknown, unknown>): string | undefined =>
  field.resolve ? (exposedMemberOf(field) ?? NEST_PROPERTIES.get(field)) : field.name;

/** The fields with no resolver of their own. Noted at start, since Apollo Server later wraps every field in place. */
export class PlainFields {
  /** For each guarded field, since two schemas may have a type of one name: by "Type.field", the member that is read. */
  readonly #members = new Map<string, Map<string, string>>();

  /** A schema that has a known guarded field is taken for a copy, and adds to the notes of its original. */
  add(schema: GraphQLSchema, guarded: readonly string[]): void {
    const members = guarded.map((name) => this.#members.get(name)).find(Boolean) ?? new Map<string, string>();
    for (const name of guarded) if (!this.#members.has(name)) this.#members.set(name, members);
    for (const type of Object.values(schema.getTypeMap()).filter(isObjectType)) {
      for (const field of Object.values(type.getFields())) {
        const member = memberReadBy(field);
        if (member) members.set(`${type.name}.${field.name}`, member);
      }
    }
  }

  /**
   * The paths of field names, such as "lines.note", that the call selects and the result lacks. Undefined if it
   * selects none. A getter may start work, so it is not called: "lines." stands for all beneath it.
   */
  absentFrom(result: unknown, guarded: string, info: GraphQLResolveInfo): string[] | undefined {
    if (!info.fieldNodes[0]?.selectionSet) return undefined;
    const members = this.#members.get(guarded);
    const absent = new Set<string>();
    const visit = (value: unknown, place: Place, at: string): void => {
      if (typeof value !== "object" || value === null) return;
      if (Array.isArray(value) || value instanceof Set) {
        for (const item of value) visit(item, place, at);
        return;
      }
      for (const owner of objectTypesOf(value, place.type, info.schema)) {
        for (const [name, inner] of selectedOf(owner, place)) {
          const member = members?.get(`${owner.name}.${name}`);
          if (member === undefined) continue;
          const own = Object.getOwnPropertyDescriptor(value, member);
          if (lacks(value, member, own)) absent.add(at + name);
          else if (!inner.node.selectionSet) continue;
          else if (own?.get && own.enumerable) absent.add(`${at}${name}.`);
          else visit(own?.value, inner, `${at}${name}.`);
        }
      }
    };
    visit(result, placeOfResult(info), "");
    return [...absent];
  }
}

/** A class that declares its fields, as an entity does, has undefined in those that were not loaded. */
function lacks(holder: object, member: string, own: PropertyDescriptor | undefined): boolean {
  if (!own) return !(member in holder);
  return !own.get && own.value === undefined && Object.getPrototypeOf(holder) !== Object.prototype;
}

/** Whether a path is among those that `absentFrom` gave. */
export const isAmong = (paths: readonly string[], path: string): boolean =>
  paths.some((each) => (each.endsWith(".") ? path.startsWith(each) : path === each));
