import type { Call } from "../../call/call.js";
import { isFailure } from "../../call/failure.js";
import type { KeySet } from "../../stores/store.js";
import type { ForgetTarget, OnceOptions } from "../../types.js";
import type { Callback, Database, Transaction } from "../database.js";
import type { Program } from "../program.js";
import type { CallTransactions, Ran } from "./call-transactions.js";
import { assertStepsKnown, writeSuccess } from "./commit.js";
import type { Clear, Replay } from "./judge.js";
import { withStepValuesKeys } from "./rows.js";
import { Rollback } from "./transact.js";

/** Finds the keys that a call with these arguments would take. */
export type KeysOf = (target: ForgetTarget) => KeySet;

/** How the user's callback ended. Only "committed" was not rolled back. */
export type Ending =
  | { readonly kind: "committed"; readonly value: unknown; readonly forgotten: readonly KeySet[] }
  | { readonly kind: "failure"; readonly value: unknown }
  | { readonly kind: "threw"; readonly error: unknown };

export interface OnceRequest extends OnceOptions<never> {
  readonly database: Database;
  readonly callback: Callback;
  readonly keysOf: KeysOf;
}

function rollBack(value: Ending): Rollback<Ran<Ending>> {
  return new Rollback({ kind: "ran", value });
}

function keysToForget(call: Call, { forget, keysOf }: OnceRequest, value: unknown): KeySet[] {
  if (!forget) return [];
  const targets = forget(value as never);
  if (!Array.isArray(targets))
    throw new TypeError("ledger.once: forget must return a list of { field, args }, and cannot be async.");
  const ownTenant = call.identity.request.tenant ?? null;
  return targets
    .map(({ tenant = ownTenant, ...target }) => keysOf({ ...target, tenant }))
    .filter(({ digests }) => digests.length > 0);
}

/** The transaction of `ledger.once`: judge the rows, run the callback, and write the rows, all in one commit. */
export async function once(
  call: Call,
  transactions: CallTransactions,
  request: OnceRequest,
): Promise<Ending | Replay> {
  let callbackStarted = false;

  function* body(tx: Transaction, clear: Clear): Program<Ending> {
    assertStepsKnown(call, clear);
    yield* tx.beforeCallback(false);
    callbackStarted = true;
    let value: unknown;
    try {
      value = yield* tx.run(request.callback);
    } catch (error) {
      throw rollBack({ kind: "threw", error });
    }
    if (isFailure(value, call)) throw rollBack({ kind: "failure", value });
    yield* tx.afterCallback();
    const forgotten = keysToForget(call, request, value);
    if (forgotten.length > 0)
      yield* tx.delete(withStepValuesKeys(forgotten.flatMap(({ digests }) => digests)));
    yield* writeSuccess(tx, call, clear, value);
    return { kind: "committed", value, forgotten };
  }

  const outcome = await transactions.whenClear(request.database, body, () => !callbackStarted);
  return outcome.kind === "ran" ? outcome.value : outcome;
}
