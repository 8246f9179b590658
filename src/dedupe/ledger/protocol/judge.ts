import type { Call } from "../../call/call.js";
import { labelAmong, storedAnswer } from "../../call/verdict.js";
import { attemptUnfinished, inProgress, unavailable } from "../../rejections.js";
import { type ClaimRows, LOCK_TIMEOUT_MS, type Transaction } from "../database.js";
import type { Program } from "../program.js";
import { Attempt } from "./attempt.js";
import { attemptIdIn, graceMsOf, live, recordOf, stepValuesKey } from "./rows.js";

/** Nothing is in the call's way, and its keys are locked. */
export interface Clear {
  readonly kind: "clear";
  /** The open attempt of this same request, if there is one. */
  readonly attempt: Attempt | undefined;
  readonly rows: ClaimRows;
}

/** The same request has committed before. */
export interface Replay {
  readonly kind: "replay";
  readonly result: string;
  /** By step name. Read only for a call that uses steps. */
  readonly stepValues: ReadonlyMap<string, string>;
}

/** The same request has an open attempt. That must be locked before its keys, so the transaction starts over. */
export interface Resume {
  readonly kind: "resume";
  readonly attemptId: string;
}

export interface Situation {
  /** The attempt to lock first. */
  readonly attemptId: string | undefined;
  /** Whether this call has already taken part in that attempt. If it has ended since, the call is a late try. */
  readonly tookPart: boolean;
  readonly usesSteps: boolean;
}

/** Locks the call's rows and says what they mean for it, or throws its rejection. Every transaction of a call that writes keys starts here. */
export function* judge(
  tx: Transaction,
  call: Call,
  { attemptId, tookPart, usesSteps }: Situation,
): Program<Clear | Replay | Resume> {
  const { rule, identity } = call;
  const { digests } = identity.keySet;

  // 1. Lock. A key with `ttlMs: 0` gets no row, and so is only read, unless an attempt is to hold it.
  const attempt = attemptId === undefined ? undefined : yield* Attempt.lock(tx, attemptId);
  const writes = (_: string, index: number): boolean =>
    usesSteps || attempt !== undefined || identity.ttlMsOf(index) > 0;
  const locked = attempt ? [...new Set([...digests, ...attempt.digests])] : digests.filter(writes);
  const onlyRead = digests.filter((digest, index) => !writes(digest, index));
  const ageBeforeMs = call.ageMs();
  const rows = yield* tx.lock(locked, onlyRead);
  if (attempt && tookPart) return { kind: "clear", attempt, rows };

  // 2. A row counts if it was live when the call began, however long the process has been paused since.
  //    The age is taken after the read, so a pause can only make more rows count.
  const ageMs = call.ageMs();
  const inTheWay = digests.map((digest) => live(rows.get(digest), ageMs));
  //    After a long pause around the read, those may include rows that had expired well before the call began.
  if (ageMs - ageBeforeMs > LOCK_TIMEOUT_MS && inTheWay.some((row) => row && !live(row, ageBeforeMs)))
    throw unavailable("ledger");

  // 3. An attempt that succeeded has left its id and step values. One that was abandoned has left nothing.
  const valuesKey = stepValuesKey(digests[0] ?? "");
  const ended =
    usesSteps && inTheWay[0] ? live((yield* tx.read([valuesKey])).get(valuesKey), ageMs) : undefined;
  if (tookPart && ended?.fingerprint !== attemptId)
    throw inProgress(rule, "ledger", labelAmong(identity.keys));

  // 4. Rows of finished calls give a replay or a rejection, as the store's records do.
  const result = storedAnswer(call, inTheWay.map(recordOf), "ledger");
  if (result !== undefined)
    return { kind: "replay", result, stepValues: new Map(JSON.parse(ended?.result ?? "[]")) };

  // 5. The sweep may have taken a row that would count.
  if (ageMs > graceMsOf(call.settings)) throw unavailable("ledger");

  // 6. Any rows that are left belong to open attempts. Only the same request may resume one.
  const held = inTheWay.filter((row) => row !== undefined);
  const heldBy = attemptIdIn(held[0]);
  if (heldBy === undefined) return { kind: "clear", attempt: undefined, rows };
  if (held.every((row) => attemptIdIn(row) === heldBy && row.fingerprint === identity.fingerprint)) {
    if (heldBy !== attemptId) return { kind: "resume", attemptId: heldBy };
    if (attempt) return { kind: "clear", attempt, rows };
  }
  throw attemptUnfinished(rule, labelAmong(identity.keys.filter((_, index) => inTheWay[index])));
}
