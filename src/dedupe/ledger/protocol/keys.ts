// Reads and changes keys in the ledger from outside the call that owns them.
import type { Call } from "../../engine/call.js";
import { report } from "../../engine/reporting.js";
import {
  isKept,
  type KeyRecord,
  type KeySet,
  type Records,
  type Store,
  type TimedRecord,
} from "../../stores/store.js";
import type { ClaimRow, Database } from "../database.js";
import { throwWithAdvice } from "../errors.js";
import { live, recordOf, withStepValuesKeys } from "./rows.js";
import { transact } from "./transact.js";

/** Whether the store's record is of a permanent key that was committed through the ledger. */
export const isInLedger = (record: KeyRecord | undefined): boolean => record?.inLedger === true;

export const isHeldByAttempt = (row: KeyRecord | undefined): boolean => row?.state === "running";

export async function readRecords(
  database: Database,
  digests: readonly string[],
): Promise<Records<TimedRecord>> {
  const rows = await database.read(digests).catch(throwWithAdvice);
  return digests.map((digest) => recordOf(live(rows.get(digest))));
}

/** Writes those of the rows whose keys have no live one. */
export function rememberRows(database: Database, rows: readonly ClaimRow[], graceMs: number): Promise<void> {
  const digests = rows.map(({ digest }) => digest);
  return transact(database, digests, function* (tx) {
    const present = yield* tx.lock(digests);
    const missing = rows.filter(({ digest }) => !live(present.get(digest)));
    if (missing.length > 0) yield* tx.write(missing, graceMs);
  });
}

/** Locks the rows first, since only that wait has a time limit. */
export function forgetRows(database: Database, digests: readonly string[]): Promise<void> {
  return transact(database, digests, function* (tx) {
    yield* tx.lock(digests);
    yield* tx.delete(withStepValuesKeys(digests));
  });
}

/** The ledger is read first: a call that has written a row by then is sure to show in the store, as running or kept. */
export async function readBothLayers(
  database: Database,
  store: Store,
  keys: KeySet,
): Promise<{ store: Records<TimedRecord>; ledger: Records<TimedRecord> }> {
  const ledger = await readRecords(database, keys.digests);
  const records = await store.read(keys);
  const rows = records.some(isInLedger) && (await readRecords(database, keys.digests));
  const freed = rows && (await freeForgotten(store, keys, { records, rows }, isInLedger));
  return { store: freed ? await store.read(keys) : records, ledger };
}

/**
 * Frees those of the store's records that `needsRow` picks and that have lost their row, and says whether
 * there were any. The records must have been read before the rows: a row is committed before its record
 * is written, so one that is missing afterwards was forgotten.
 */
export async function freeForgotten(
  store: Store,
  keys: KeySet,
  { records, rows }: { records: Records; rows: Records },
  needsRow: (record: KeyRecord | undefined) => boolean,
): Promise<boolean> {
  const owners = records.map((record, index) => {
    const hasRow = isKept(rows[index]) && rows[index]?.fingerprint === record?.fingerprint;
    return needsRow(record) && !hasRow ? record?.owner : undefined;
  });
  if (owners.every((owner) => owner === undefined)) return false;
  await store.forget(keys, owners);
  return true;
}

/** Tells the store of keys that a commit has forgotten. The commit stands if this fails: the next call for a permanent key finds that its row is gone. */
export async function freeInStore(call: Call, database: Database, keys: KeySet): Promise<void> {
  const { store } = call.settings;
  try {
    const records = await store.read(keys);
    if (records.some(isKept))
      await freeForgotten(store, keys, { records, rows: await readRecords(database, keys.digests) }, isKept);
  } catch (error) {
    report(call, { type: "storeError", operation: "release", error });
  }
}
