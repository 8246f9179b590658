import { getNullableType, isInputObjectType, isScalarType } from "graphql";
import type { Declaration, Field } from "./declaration.js";
import type { Complain } from "./mistakes.js";
import { type Path, parseEntry, parsePath } from "./paths.js";

/** One entry of `keys`. */
export interface Entry {
  /** The paths as declared, for `extensions.key`. */
  readonly label: readonly string[];
  /** The paths in the order of their names, for the key encoding. */
  readonly paths: readonly Path[];
}

/** What one field's directive means, checked and resolved against the field's arguments. */
export interface Rule {
  /** "Mutation.createUser". */
  readonly field: string;
  readonly definition: Field;
  /** Undefined when the request itself is the key. */
  readonly entries: readonly Entry[] | undefined;
  /** Infinity when permanent. */
  readonly ttlMs: number;
  readonly replays: boolean;
  readonly waitMs: number | undefined;
  readonly idempotencyKey: Path | undefined;
  /** The steps to Relay's `clientMutationId`, where the field takes one. */
  readonly clientMutationId: readonly string[] | undefined;
  readonly perCaller: boolean;
  readonly needsCaller: boolean;
  readonly loose: boolean;
  readonly group: string | undefined;
  readonly proceeds: boolean;
  readonly message: string | undefined;
  /** The paths whose values are equal in any two calls that collide. Set by `linkRules`. */
  readonly shared: readonly Path[];
}

export const signatureOf = (entry: Entry): string => entry.paths.map(({ name }) => name).join(",");

/**
 * In a group, "users[].email" of a bulk import should meet "email" of a single sign-up, so a path
 * is named from the element on, unless the field has another path that would get the same name.
 */
function namedForGroup(path: Path, all: readonly Path[]): Path {
  const shortName = ({ name, inElement }: Path): string => (inElement?.length ? inElement.join(".") : name);
  const ambiguous = all.some((other) => other.name !== path.name && shortName(other) === shortName(path));
  return ambiguous ? path : { ...path, name: shortName(path) };
}

function entriesOf({ keys, group }: Declaration, field: Field, complain: Complain): Entry[] | undefined {
  if (!keys) return undefined;
  const parsed = keys
    .map((entry) => parseEntry(entry, field, complain))
    .filter((paths) => paths !== undefined);
  const seen = new Set<string>();
  return parsed.map((paths) => {
    const named = paths.map((path) => (group === undefined ? path : namedForGroup(path, parsed.flat())));
    const entry = {
      label: paths.map(({ text }) => text),
      paths: named.sort((a, b) => (a.name < b.name ? -1 : 1)),
    };
    if (seen.has(signatureOf(entry)))
      complain(`the keys entry "${entry.label.join(",")}" repeats an earlier one.`);
    seen.add(signatureOf(entry));
    return entry;
  });
}

function idempotencyPathOf(written: string | undefined, field: Field, complain: Complain): Path | undefined {
  if (written === undefined) return undefined;
  const path = parsePath(written, field, (cause) => complain(`idempotencyKey: ${cause}`));
  if (!path) return undefined;
  const type = getNullableType(path.type);
  if (path.inElement || !isScalarType(type) || ["Int", "Float", "Boolean"].includes(type.name)) {
    complain(`idempotencyKey: "${path.text}" must be a single String, ID or custom string scalar.`);
  }
  return path;
}

function clientMutationIdOf({ args }: Field): string[] | undefined {
  if (args.some(({ name }) => name === "clientMutationId")) return ["clientMutationId"];
  const input = getNullableType(args.find(({ name }) => name === "input")?.type);
  return isInputObjectType(input) && input.getFields().clientMutationId
    ? ["input", "clientMutationId"]
    : undefined;
}

function checkValues(declared: Declaration, complain: Complain): void {
  for (const name of ["ttlMs", "waitMs"] as const) {
    if ((declared[name] ?? 0) < 0) complain(`${name} is ${declared[name]}, but a time cannot be negative.`);
  }
  for (const name of ["group", "message"] as const) {
    if (declared[name]?.trim() === "") complain(`${name} is empty. Give it a text or leave it out.`);
  }
  if (declared.group !== undefined && !declared.keys) {
    complain("group needs keys: the whole requests of different fields are never equal.");
  }
  if (declared.onDuplicate === "REPLAY" && declared.ttlMs === 0 && declared.idempotencyKey === undefined) {
    complain("onDuplicate: REPLAY contradicts ttlMs: 0, which keeps no result to replay.");
  }
}

export function ruleOf(name: string, field: Field, declared: Declaration, complain: Complain): Rule {
  checkValues(declared, complain);
  const replays = declared.onDuplicate === "REPLAY";
  const perCaller = declared.scope ? declared.scope === "CALLER" : !declared.keys;
  return {
    field: name,
    definition: field,
    entries: entriesOf(declared, field, complain),
    ttlMs: declared.permanent ? Infinity : declared.ttlMs,
    replays,
    waitMs: declared.waitMs,
    idempotencyKey: idempotencyPathOf(declared.idempotencyKey, field, complain),
    clientMutationId: clientMutationIdOf(field),
    perCaller,
    needsCaller: perCaller || replays || declared.idempotencyKey !== undefined,
    loose: declared.match === "LOOSE",
    group: declared.group?.trim(),
    proceeds: declared.onOutage === "PROCEED",
    message: declared.message,
    shared: [],
  };
}
