import { getNullableType, isScalarType } from "graphql";
import { ignore } from "../promises.js";
import type { Settings } from "../settings.js";
import type { Declaration } from "./directive.js";
import { type Entry, entriesOf } from "./entries.js";
import { type Complain, type Field, isWithin, type Path, parsePath, stepsOf } from "./paths.js";

/** What one field's directive, or its entry in the `rules` option, means, checked and resolved against the field's arguments. */
export interface Rule {
  /** "Mutation.createUser". */
  readonly field: string;
  readonly definition: Field;
  /** Undefined when the request itself is the key. */
  readonly entries: readonly Entry[] | undefined;
  /** Infinity when permanent. */
  readonly ttlMs: number;
  /** Set for a wildcard that has no window of its own: the one in which observed calls report their repeats. */
  readonly observedTtlMs?: number | undefined;
  readonly replays: boolean;
  readonly waitMs: number | undefined;
  readonly idempotencyKey: Path | undefined;
  /** Set if the field takes the client's key, from its argument or from the `idempotencyKey` option. */
  readonly idempotency: "OPTIONAL" | "REQUIRED" | undefined;
  /** Whether it says `idempotency: NONE`. */
  readonly declinesKey: boolean;
  /** The path of a password among the compared arguments, if there is one. */
  readonly password?: string | undefined;
  /** Whether the rule is a `Type.*` of the `rules` option, which lets a call with neither caller nor key pass. */
  readonly wildcard: boolean;
  /** The paths that are left out of the request. */
  readonly ignored: readonly Path[];
  /** The steps to Relay's `clientMutationId`, where the field takes one. */
  readonly clientMutationId: readonly string[] | undefined;
  readonly perCaller: boolean;
  readonly needsCaller: boolean;
  readonly loose: boolean;
  readonly group: string | undefined;
  /** Whether the resolver runs when the store cannot answer. */
  readonly proceeds: boolean;
  readonly message: string | undefined;
  /** The paths whose values are equal in any two calls that collide. Set by `linkRules`. */
  readonly shared: readonly Path[];
}

/** "Mutation" of "Mutation.createUser". */
export const typeNameOf = ({ field }: Rule): string => field.slice(0, field.indexOf("."));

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

function overlap(one: Path, other: Path): boolean {
  return isWithin(stepsOf(one), stepsOf(other)) || isWithin(stepsOf(other), stepsOf(one));
}

/** The paths of `ignore`. Those that the rule reads cannot be among them. */
function ignoredPathsOf(
  written: readonly string[],
  field: Field,
  { listed, idempotencyKey }: { listed: readonly Path[]; idempotencyKey: Path | undefined },
  complain: Complain,
): Path[] {
  const refuse: Complain = (cause) => complain(`ignore: ${cause}`);
  const paths: Path[] = [];
  for (const text of written) {
    if (text.includes(",")) {
      refuse(`"${text}" holds a comma. Make each path an item of the list.`);
      continue;
    }
    const path = parsePath(text, field, refuse);
    if (!path) continue;
    const inKey = listed.find((other) => overlap(path, other));
    if (inKey)
      refuse(`"${path.text}" overlaps "${inKey.text}" in keys. A value is either compared or ignored.`);
    if (idempotencyKey && overlap(path, idempotencyKey)) {
      refuse(
        `"${path.text}" overlaps the idempotency key "${idempotencyKey.text}", which cannot be ignored.`,
      );
    }
    // Ignoring every element of a list ignores the list, so that its length does not count either.
    paths.push(path.inElement?.length === 0 ? { ...path, inElement: undefined } : path);
  }
  return paths;
}

const isPerCaller = ({ scope, keys }: Declaration): boolean => (scope ? scope === "CALLER" : !keys);

export const takesKey = (declared: Declaration): boolean =>
  declared.idempotency ? declared.idempotency !== "NONE" : declared.idempotencyKey !== undefined;

/** Why the field needs to know its caller, if it does. */
function whyCallerIsNeeded(declared: Declaration): string | undefined {
  if (isPerCaller(declared))
    return declared.keys ? "its scope is CALLER" : "without keys its scope is CALLER";
  return declared.onDuplicate === "REPLAY" || takesKey(declared) ? "it can replay results" : undefined;
}

/** The checks that do not depend on the field's arguments. */
export function checkDeclaration(
  declared: Declaration,
  settings: Pick<Settings, "caller" | "idempotencyKey">,
  complain: Complain,
): void {
  for (const name of ["ttlMs", "waitMs"] as const) {
    if ((declared[name] ?? 0) < 0) complain(`${name} is ${declared[name]}, but a time cannot be negative.`);
  }
  for (const name of ["group", "message"] as const) {
    if (declared[name]?.trim() === "") complain(`${name} is empty. Give it a text or leave it out.`);
  }
  if (declared.group !== undefined && !declared.keys) {
    complain("group needs keys: the whole requests of different fields are never equal.");
  }
  if (declared.onDuplicate === "REPLAY" && declared.ttlMs === 0 && !takesKey(declared)) {
    complain("onDuplicate: REPLAY contradicts ttlMs: 0, which keeps no result to replay.");
  }
  if (declared.idempotency === "NONE" && declared.idempotencyKey !== undefined) {
    complain("idempotency: NONE and idempotencyKey contradict each other. Keep one of them.");
  }
  if (takesKey(declared) && declared.idempotencyKey === undefined && !settings.idempotencyKey) {
    complain(
      `idempotency is ${declared.idempotency}, but no key can reach the field. Set the idempotencyKey option of createDedupe, or name an argument in idempotencyKey.`,
    );
  }
  const needsCaller = whyCallerIsNeeded(declared);
  if (needsCaller && !settings.caller) {
    complain(
      `${needsCaller}, so createDedupe needs the caller option. To treat all callers as one, return a constant.`,
    );
  }
}

export function ruleOf(name: string, field: Field, declared: Declaration, complain: Complain): Rule {
  const entries = entriesOf(declared, field, complain);
  const idempotencyKey = idempotencyPathOf(declared.idempotencyKey, field, complain);
  const listed = entries?.flatMap(({ paths }) => paths) ?? [];
  return {
    field: name,
    definition: field,
    entries,
    ttlMs: declared.permanent ? Infinity : declared.ttlMs,
    replays: declared.onDuplicate === "REPLAY",
    waitMs: declared.waitMs,
    idempotencyKey,
    idempotency:
      declared.idempotency === "NONE" ? undefined : (declared.idempotency ?? (idempotencyKey && "OPTIONAL")),
    declinesKey: declared.idempotency === "NONE",
    wildcard: false,
    ignored: ignoredPathsOf(declared.ignore ?? [], field, { listed, idempotencyKey }, complain),
    clientMutationId: parsePath("clientMutationId", field, ignore)?.steps,
    perCaller: isPerCaller(declared),
    needsCaller: whyCallerIsNeeded(declared) !== undefined,
    loose: declared.match === "LOOSE",
    group: declared.group?.trim(),
    proceeds: declared.onOutage === "PROCEED",
    message: declared.message,
    shared: [],
  };
}
