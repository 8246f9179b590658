// What the rows of dedupe_claims mean. This is a stored format: see docs/contributing/formats.md.
import type { Settings } from "../../settings.js";
import type { TimedRecord } from "../../stores/store.js";
import { ATTEMPT_MARK, type ClaimRow } from "../database.js";

/**
 * How long an expired row stays, for the calls that began before it expired: long enough for any
 * call that ends within `patienceMs`, with a minute to spare for a pause.
 */
export function graceMsOf({ patienceMs }: Settings): number {
  return Math.max(60_000, patienceMs) + 60_000;
}

/** The row, if it was live `ageMs` ago. */
export function live(row: ClaimRow | undefined, ageMs = 0): ClaimRow | undefined {
  return row && row.remainingMs + ageMs > 0 ? row : undefined;
}

/** The id of the open attempt that holds the row, if one does. */
export function attemptIdIn(row: ClaimRow | undefined): string | undefined {
  return row?.result?.startsWith(ATTEMPT_MARK) ? row.result.slice(ATTEMPT_MARK.length) : undefined;
}

/**
 * The `result` of an idempotency key whose attempt was undone. It is an envelope with no value, so that
 * older releases find nothing to replay, and refuse the repeat.
 */
export const UNDONE_MARK = 'c{"undone":true}';

export interface RowRecord extends TimedRecord {
  readonly undone?: true;
}

/** Whether the record says that this very request was undone. */
export function isUndone(record: RowRecord | undefined, fingerprint: string): boolean {
  return record?.undone === true && record.fingerprint === fingerprint;
}

/** The row as a store's record, so that both layers are judged alike. An open attempt is a running one's owner. */
export function recordOf(row: ClaimRow | undefined): RowRecord | undefined {
  if (!row) return undefined;
  const { fingerprint, result, remainingMs } = row;
  if (result === UNDONE_MARK)
    return { state: "kept", owner: "", fingerprint, result: undefined, remainingMs, undone: true };
  const attemptId = attemptIdIn(row);
  return attemptId === undefined
    ? { state: "kept", owner: "", fingerprint, result, remainingMs }
    : { state: "running", owner: attemptId, fingerprint, result: undefined, remainingMs };
}

/**
 * Names the row that holds an ended attempt's step values, beside the key whose result it replays. It is
 * in dedupe_claims so that the sweep and `forget` need not know whether dedupe_steps exists.
 */
export const stepValuesKey = (digest: string): string => `${digest}.steps`;

export function withStepValuesKeys(digests: readonly string[]): string[] {
  return digests.flatMap((digest) => [digest, stepValuesKey(digest)]);
}
