import type { DatabaseGuard, GuardHost } from "./database-guard.js";

/** Where a ledger keeps the function that starts its guard. Every copy of this library has the same symbol. */
export const START_GUARD: unique symbol = Symbol.for("graphql-dedupe.start-guard");

/** Undefined if there is no ledger. */
export function startGuardOf(host: GuardHost): DatabaseGuard | undefined {
  return (host.settings.ledger as { [START_GUARD]?(host: GuardHost): DatabaseGuard })?.[START_GUARD]?.(host);
}

/** Throws, in the name of the public function `user`, if there is no guard. */
export function required(guard: DatabaseGuard | undefined, user: string): DatabaseGuard {
  if (guard) return guard;
  throw new Error(`${user} needs a ledger. Pass one to createDedupe as the ledger option.`);
}
