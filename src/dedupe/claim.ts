import type { GraphQLResolveInfo } from "graphql";
import type { Claim } from "./types.js";

// How `claimOf` and `ledger.once` find the running call from a resolver's `info`. A property survives a
// wrapper that copies `info`, as a WeakMap would not, and every copy of this library has the same symbol.
const RUNNING_CALL = Symbol.for("graphql-dedupe.running-call");

type Marked<T> = GraphQLResolveInfo & { [RUNNING_CALL]?: T };

export function attach<T>(info: GraphQLResolveInfo, running: T): void {
  (info as Marked<T>)[RUNNING_CALL] = running;
}

/** Throws, in the name of the public function `user`, if `info` is not that of a guarded call. */
export function attachedTo<T>(info: GraphQLResolveInfo, user: string): T {
  const running = (info as Marked<T> | undefined)?.[RUNNING_CALL];
  if (running) return running;
  if (!info?.parentType) throw new TypeError(`${user} takes the resolver's fourth argument, info.`);
  throw new Error(
    `${user} was called in ${info.parentType.name}.${info.fieldName}, which is not guarded. Give the field @dedupe, and serve the schema that dedupe.apply returns.`,
  );
}

/** The running call's hold on its keys. Throws outside the resolver of a guarded field. */
export function claimOf(info: GraphQLResolveInfo): Claim {
  return attachedTo<{ claim(): Claim }>(info, "claimOf").claim();
}
