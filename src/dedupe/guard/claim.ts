import type { GraphQLResolveInfo } from "graphql";
import { duplicate } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Claim } from "../types.js";
import type { Call } from "./call.js";
import type { Lease } from "./lease.js";

/** A property, not a WeakMap, so that it survives a wrapper that copies `info`. */
const CALL = Symbol("graphql-dedupe call");

type Marked = GraphQLResolveInfo & { [CALL]?: Call };

export function attach(call: Call): void {
  (call.site.info as Marked)[CALL] = call;
}

export function callOf(info: GraphQLResolveInfo, user: string): Call {
  const call = (info as Marked | undefined)?.[CALL];
  if (call) return call;
  if (!info?.parentType) throw new TypeError(`${user} takes the resolver's fourth argument, info.`);
  throw new Error(
    `${user} was called in ${info.parentType.name}.${info.fieldName}, which is not guarded. Give the field @dedupe, and serve the schema that dedupe.apply returns.`,
  );
}

/** The declared spelling of a key, so that an index and the store name it alike. */
function labelFor({ entries = [] }: Rule, paths: readonly string[]): readonly string[] {
  const declared = entries.find(
    (entry) =>
      entry.paths.length === paths.length &&
      entry.paths.every(({ text, name }) => paths.includes(text) || paths.includes(name)),
  );
  return declared?.label ?? paths;
}

/** The running call's hold on its keys. Throws outside the resolver of a guarded field. */
export function claimOf(info: GraphQLResolveInfo): Claim {
  const call = callOf(info, "claimOf");
  const { rule } = call.site;
  return {
    get signal() {
      return (call.lease as Lease).signal;
    },
    get replayed() {
      return call.ledger === "replayed";
    },
    idempotencyKey: call.sentKey ? call.keys[0]?.digest : undefined,
    keep: () => {
      call.keepsOnFailure = true;
    },
    duplicate: (paths) => {
      if (!Array.isArray(paths))
        throw new TypeError('duplicate takes a list of paths, such as ["name", "age"].');
      return duplicate(rule, "resolver", paths.length > 0 ? labelFor(rule, paths) : undefined);
    },
  };
}
