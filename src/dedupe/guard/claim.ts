import type { GraphQLResolveInfo } from "graphql";
import { attachedTo } from "../call/attached.js";
import { duplicate } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Claim } from "../types.js";
import type { RunningCall } from "./running-call.js";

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
  const running = attachedTo<RunningCall>(info, "claimOf");
  const { rule, identity } = running.call;
  return {
    get signal() {
      return running.lease.signal;
    },
    get replayed() {
      return running.ledger.replayed;
    },
    idempotencyKey: identity.sentKey ? identity.keys[0]?.digest : undefined,
    keep: () => running.keepOnFailure(),
    step: (name, callback, options) => running.step(name, callback, options) as Promise<never>,
    abandon: () => running.ledger.abandon(),
    duplicate: (paths) => {
      if (!Array.isArray(paths))
        throw new TypeError('duplicate takes a list of paths, such as ["name", "age"].');
      return duplicate(rule, "resolver", paths.length > 0 ? labelFor(rule, paths) : undefined);
    },
  };
}
