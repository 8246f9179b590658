import type { Call } from "../../call/call.js";
import { storable } from "../../call/results.js";
import { attemptUnfinished } from "../../rejections.js";
import type { Transaction } from "../database.js";
import type { Program } from "../program.js";
import type { Clear } from "./judge.js";
import { graceMsOf } from "./rows.js";

/** An attempt cannot succeed while nobody knows whether one of its steps has moved money. */
export function assertStepsKnown(call: Call, { attempt }: Clear): void {
  if (attempt?.state.steps.some(({ value }) => value === undefined))
    throw attemptUnfinished(call.rule, undefined);
}

/** Writes the rows that make the call's duplicates replay `value` or be refused, and ends its attempt. */
export function* writeSuccess(
  tx: Transaction,
  call: Call,
  { attempt, rows }: Clear,
  value: unknown,
): Program<void> {
  const { identity } = call;
  const { fingerprint } = identity;
  const graceMs = graceMsOf(call.settings);
  const text = identity.canReplay ? storable(value, call) : undefined;
  if (attempt) {
    attempt.hold(call, rows, graceMs);
    return yield* attempt.succeed(tx, text, graceMs);
  }
  const kept = identity
    .retentions(text)
    .map(({ ttlMs, result }, index) => ({
      digest: identity.keySet.digests[index] as string,
      fingerprint,
      result,
      remainingMs: ttlMs,
    }))
    .filter(({ remainingMs }) => remainingMs > 0);
  if (kept.length > 0) yield* tx.write(kept, graceMs);
}
