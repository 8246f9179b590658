// The cases in which the guard does not take the store's word, and looks at the ledger's rows first.
// If the database cannot answer, the store's word stands.
import type { Call } from "../call/call.js";
import { databaseOf } from "../ledger/ledger.js";
import { freeForgotten, isInLedger, readIfPossible } from "../ledger/protocol/keys.js";
import { isKept, type Records } from "../stores/store.js";

async function rowsOf({ settings, identity }: Call): Promise<Records | undefined> {
  const database = databaseOf(settings.ledger);
  return database && readIfPossible(database, identity.keySet.digests);
}

/**
 * The same request has succeeded under another idempotency key. If this call's key had joined that
 * attempt, the ledger has a result for it, of which the store knows nothing.
 */
function mayHaveJoined({ identity }: Call, records: Records): boolean {
  const isSameRequest = (record: Records[number]): boolean =>
    isKept(record) && record?.fingerprint === identity.fingerprint;
  return identity.sentKey && !records[0] && records.some(isSameRequest);
}

export function ledgerMayOverrule(call: Call, records: Records): boolean {
  return call.settings.ledger !== undefined && (records.some(isInLedger) || mayHaveJoined(call, records));
}

/**
 * "freed": a permanent key was forgotten while the store could not be told, and is now free there too.
 * "replays": the resolver may run without the keys, since the ledger will replay it. Rejects if the store fails.
 */
export async function askLedger(call: Call, records: Records): Promise<"stands" | "freed" | "replays"> {
  const { settings, identity } = call;
  const rows = await rowsOf(call);
  if (!rows) return "stands";
  if (await freeForgotten(settings.store, identity.keySet, { records, rows }, isInLedger)) return "freed";
  const hasResult = rows[0]?.result !== undefined && rows[0].fingerprint === identity.fingerprint;
  return hasResult && mayHaveJoined(call, records) ? "replays" : "stands";
}

export async function isHeldByAttempt(call: Call): Promise<boolean> {
  return (await rowsOf(call))?.some((row) => row?.state === "running") ?? false;
}
