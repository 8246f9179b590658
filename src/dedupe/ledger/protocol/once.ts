// The transaction of `ledger.once`: run the callback and write the call's rows, all in one commit.
import type { Call } from "../../engine/call.js";
import type { GuardHost } from "../../engine/database-guard.js";
import { warn } from "../../engine/reporting.js";
import type { KeySet } from "../../stores/store.js";
import type { OnceOptions } from "../../types.js";
import type { Callback, ClaimRow, Database, Transaction } from "../database.js";
import type { Program } from "../program.js";
import type { NoConflict } from "./judge.js";
import { graceMsOf, withStepValuesKeys } from "./rows.js";
import type { TableWatch } from "./table-watch.js";
import { Rollback, type TransactOptions } from "./transact.js";

/** After this many commits in a row that wrote nothing, a field's writes are taken to go elsewhere. */
const EMPTY_COMMITS_TO_WARN = 3;

/** What the calls of one `createDedupe` share. */
export interface LedgerContext extends Pick<GuardHost, "settings" | "keysOf"> {
  readonly database: Database;
  readonly tables: TableWatch;
  /** By field: how many of its first commits wrote nothing. Infinity once one has written. */
  readonly emptyCommits: Map<string, number>;
}

export interface OnceRequest extends OnceOptions<never>, TransactOptions {
  readonly call: Call;
  readonly context: LedgerContext;
  readonly callback: Callback;
}

/** How the user's callback ended. Only "committed" was not rolled back. */
export type OnceEnding =
  | {
      readonly kind: "committed";
      readonly value: unknown;
      readonly forgotten: readonly KeySet[];
      /** Whether the callback wrote. Undefined if the database was not asked. */
      readonly wrote: boolean | undefined;
    }
  | { readonly kind: "failure"; readonly value: unknown }
  | { readonly kind: "threw"; readonly error: unknown };

/** Writes the rows that make the call's duplicates replay `value` or be refused, and ends its attempt. */
export function* writeSuccess(
  tx: Transaction,
  call: Call,
  { attempt, rows }: NoConflict,
  value: unknown,
): Program<void> {
  const { keys, fingerprint, canReplay } = call.identity;
  const graceMs = graceMsOf(call.settings);
  const text = canReplay ? call.front.store(call, value) : undefined;
  if (attempt) {
    attempt.hold(call, rows, graceMs);
    return yield* attempt.succeed(tx, text, graceMs);
  }
  const kept: ClaimRow[] = [];
  for (const { digest, ttlMs, holdsResult } of keys)
    if (ttlMs > 0)
      kept.push({ digest, fingerprint, result: holdsResult ? text : undefined, remainingMs: ttlMs });
  if (kept.length > 0) yield* tx.write(kept, graceMs);
}

function keysToForget({ call, context, forget }: OnceRequest, value: unknown): KeySet[] {
  if (!forget) return [];
  const targets = forget(value as never);
  if (!Array.isArray(targets))
    throw new TypeError("ledger.once: forget must return a list of { field, args }, and cannot be async.");
  return targets
    .map(({ tenant = call.tenant, ...target }) => context.keysOf({ ...target, tenant }))
    .filter(({ digests }) => digests.length > 0);
}

/** Without `found` it is a plain transaction, which reads and writes no row of the call's. */
export function* runOnce(
  tx: Transaction,
  once: OnceRequest,
  found: NoConflict | undefined,
): Program<OnceEnding> {
  const { call, context } = once;
  const watchesWrites = (context.emptyCommits.get(call.rule.field) ?? 0) < EMPTY_COMMITS_TO_WARN;
  yield* tx.beforeCallback(watchesWrites);
  once.hasEffects = true;
  let value: unknown;
  try {
    value = yield* tx.run(once.callback);
  } catch (error) {
    throw new Rollback<OnceEnding>({ kind: "threw", error });
  }
  if (call.front.isFailure(call, value)) throw new Rollback<OnceEnding>({ kind: "failure", value });
  once.mayCommit = true;
  // A database that cannot tell is not asked again.
  const wrote = (yield* tx.afterCallback()) ?? (watchesWrites || undefined);
  const forgotten = keysToForget(once, value);
  if (forgotten.length > 0) yield* tx.delete(withStepValuesKeys(forgotten.flatMap(({ digests }) => digests)));
  if (found) yield* writeSuccess(tx, call, found, value);
  return { kind: "committed", value, forgotten, wrote };
}

export function warnIfNothingWritten({ call, context: { emptyCommits } }: OnceRequest, wrote: boolean): void {
  const { field } = call.rule;
  const count = wrote ? Infinity : (emptyCommits.get(field) ?? 0) + 1;
  emptyCommits.set(field, count);
  if (count !== EMPTY_COMMITS_TO_WARN) return;
  warn(
    call,
    "NOTHING_WRITTEN",
    `The first ${count} commits of ledger.once in ${field} wrote nothing. Writes on another connection are not protected: use the callback's transaction, or give the ledger the transaction option.`,
  );
}
