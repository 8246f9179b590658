import { ageMsOf, type Call } from "../../engine/call.js";
import { decideByRecords, labelAmong, type Reject, type Replay, reject } from "../../engine/decision.js";
import { report } from "../../engine/reporting.js";
import {
  attemptUndone,
  attemptUnfinished,
  inProgress,
  type Rejection,
  unavailable,
} from "../../rejections.js";
import { type ClaimRows, LOCK_TIMEOUT_MS, type Transaction } from "../database.js";
import type { Program } from "../program.js";
import { Attempt } from "../steps/attempt.js";
import { attemptIdIn, graceMsOf, isUndone, live, recordOf, stepValuesKey } from "./rows.js";
import { Rollback } from "./transact.js";

/** Nothing is in the call's way, and its keys are locked. */
export interface NoConflict {
  readonly kind: "noConflict";
  /** The open attempt of this same request, if there is one. */
  readonly attempt: Attempt | undefined;
  readonly rows: ClaimRows;
}

/** The same request has committed before. */
export interface LedgerReplay extends Replay {
  /** By step name. Read only for a call that uses steps. */
  readonly stepValues: ReadonlyMap<string, string>;
}

/** The same request has an open attempt. That must be locked before its keys, so the transaction starts over. */
interface Join {
  readonly kind: "join";
  readonly attemptId: string;
}

/** What is in a call's way. */
export type Obstacle = LedgerReplay | Reject | Join;

interface Situation {
  /** The attempt to lock first. */
  readonly attemptId: string | undefined;
  /** Whether this call has already joined that attempt. If it has ended since, the call is a late try. */
  readonly hasJoined: boolean;
  readonly usesSteps: boolean;
}

function isOlderThanGrace({ settings }: Call, ageMs: number): boolean {
  return ageMs > graceMsOf(settings);
}

/** Locks the call's rows and says what they mean for it. Every transaction of a call that writes keys starts here. */
function* judge(
  tx: Transaction,
  call: Call,
  { attemptId, hasJoined, usesSteps }: Situation,
): Program<NoConflict | Obstacle> {
  const { rule, identity } = call;
  const { digests } = identity.keySet;

  // 1. Lock. A key with `ttlMs: 0` is locked too, though it gets no row, so that two edits never overlap.
  //    An observed call must keep no edit waiting, and only reads it.
  const attempt = attemptId === undefined ? undefined : yield* Attempt.lock(tx, attemptId);
  const locksAll = call.mode === "enforce" || usesSteps || attempt !== undefined;
  const locked: string[] = [];
  const onlyRead: string[] = [];
  for (const { digest, ttlMs } of identity.keys) (locksAll || ttlMs > 0 ? locked : onlyRead).push(digest);
  const ageBeforeMs = ageMsOf(call);
  const rows = yield* tx.lock(attempt ? [...new Set([...locked, ...attempt.digests])] : locked, onlyRead);
  if (attempt && hasJoined) return { kind: "noConflict", attempt, rows };

  // 2. A row counts if it was live when the call began, however long the process has been paused since.
  //    The age is taken after the read, so a pause can only make more rows count.
  const ageMs = ageMsOf(call);
  const inTheWay = digests.map((digest) => live(rows.get(digest), ageMs));
  //    After a long pause around the read, those may include rows that had expired well before the call began.
  if (ageMs - ageBeforeMs > LOCK_TIMEOUT_MS && inTheWay.some((row) => row && !live(row, ageBeforeMs)))
    return reject(unavailable("ledger"));

  // 3. An attempt that was undone has left its idempotency keys, and one that succeeded its id and step values.
  //    One that was abandoned has left nothing.
  const records = inTheWay.map(recordOf);
  if (records.some((record) => isUndone(record, identity.fingerprint))) return reject(attemptUndone(rule));
  const valuesKey = usesSteps && inTheWay[0] && stepValuesKey(inTheWay[0].digest);
  const ended = valuesKey ? live((yield* tx.read([valuesKey])).get(valuesKey), ageMs) : undefined;
  if (hasJoined && ended?.fingerprint !== attemptId)
    return reject(inProgress(rule, "ledger", labelAmong(identity.keys)));

  // 4. Rows of finished calls give a replay or a rejection, as the store's records do.
  const decision = decideByRecords(call, records, "ledger");
  if (decision?.kind === "replay")
    return { ...decision, stepValues: new Map(JSON.parse(ended?.result ?? "[]")) };

  // 5. The sweep may have taken a row that would count, or the one with the result to replay.
  if (digests.length > 0 && isOlderThanGrace(call, ageMs)) return reject(unavailable("ledger"));
  if (decision) return decision;

  // 6. Any rows that are left belong to open attempts. Only the same request may join one.
  const held = inTheWay.filter((row) => row !== undefined);
  const heldBy = attemptIdIn(held[0]);
  if (heldBy === undefined) return { kind: "noConflict", attempt: undefined, rows };
  if (held.every((row) => attemptIdIn(row) === heldBy && row.fingerprint === identity.fingerprint)) {
    if (heldBy !== attemptId) return { kind: "join", attemptId: heldBy };
    if (attempt) return { kind: "noConflict", attempt, rows };
  }
  return reject(attemptUnfinished(rule, labelAmong(identity.keys.filter((_, index) => inTheWay[index]))));
}

/** What a transaction does for a call that has nothing in its way. Its result has a `kind`, as the verdicts have. */
export type Body<T> = (tx: Transaction, found: NoConflict) => Program<T>;

/** A transaction that judges the call's rows and, if nothing is in its way, runs `body`. */
export function judged<T>(
  call: Call,
  situation: Situation,
  body: Body<T>,
): (tx: Transaction) => Program<T | Obstacle> {
  // A generator function that is made anew for each call would slow every program that runs it.
  return (tx) => judgeAndRun(tx, call, situation, body);
}

function* judgeAndRun<T>(tx: Transaction, call: Call, situation: Situation, body: Body<T>): Program<T> {
  const verdict = yield* judge(tx, call, situation);
  if (verdict.kind !== "noConflict") throw new Rollback(verdict);
  return yield* body(tx, verdict);
}

/** The key to name when a row was locked. The database does not say which row it waited for. */
export function lockedKey({ identity: { keys } }: Call): readonly string[] | undefined {
  return keys.length === 1 ? keys[0]?.label : undefined;
}

/** The rejection for a failure of the database. That may hold an address or SQL, so only an event has it. */
export function unavailableFor(call: Call, error: unknown): Rejection {
  report(call, { type: "storeError", operation: "ledger", error });
  return unavailable("ledger");
}
