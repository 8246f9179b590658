// A second opinion on the store's records, for a call that they have turned away.
import type { Call } from "../../engine/call.js";
import type { SecondOpinion } from "../../engine/database-guard.js";
import { isKept, type Records } from "../../stores/store.js";
import { freeForgotten, isInLedger } from "./keys.js";
import { isUndone } from "./rows.js";
import type { SharedReads } from "./shared-reads.js";
import { supersedes } from "./superseded.js";

/**
 * The same request has succeeded under another idempotency key. If this call's key had joined that
 * attempt, or one that was undone, the ledger has its answer, of which the store knows nothing.
 */
function mayHaveJoined({ identity: { sentKey, fingerprint } }: Call, records: Records): boolean {
  return sentKey && !records[0] && records.some((each) => isKept(each) && each?.fingerprint === fingerprint);
}

function rowsMayOverrule(call: Call, records: Records): boolean {
  return records.some(isInLedger) || mayHaveJoined(call, records);
}

export async function review(reads: SharedReads, call: Call, records: Records): Promise<SecondOpinion> {
  const { keySet, fingerprint } = call.identity;
  const rows = rowsMayOverrule(call, records) && (await reads.read(call.tenant, keySet.digests));
  if (!rows) return "stands";
  if (isUndone(rows[0], fingerprint)) return "undone";
  // A permanent key may have been forgotten while the store could not be told.
  const { store, resultKey } = call.settings;
  const ownRows = rows.map((row, index) => (supersedes(row, records[index], resultKey) ? undefined : row));
  if (await freeForgotten(store, keySet, { records, rows: ownRows }, isInLedger)) return "freed";
  const hasResult = rows[0]?.result !== undefined && rows[0].fingerprint === fingerprint;
  return hasResult && mayHaveJoined(call, records) ? "replays" : "stands";
}
