// The ledger's rows as `inspect`, `remember` and `forget` see them.
import type { TimedRecord } from "../../stores/store.js";
import type { ClaimRow, Database } from "../database.js";

/** The row as a store's record, if it was live `ageMs` ago. */
export function recordOf(row: ClaimRow | undefined, ageMs = 0): TimedRecord | undefined {
  if (!row || row.remainingMs + ageMs <= 0) return undefined;
  return {
    state: "kept",
    owner: "",
    fingerprint: row.fingerprint,
    result: row.result,
    remainingMs: row.remainingMs,
  };
}

/** Writes those of the rows whose keys have no live one. */
export async function rememberRows(
  database: Database,
  rows: readonly ClaimRow[],
  graceMs: number,
): Promise<void> {
  const digests = rows.map(({ digest }) => digest);
  await database.transaction(digests, function* (tx) {
    const present = yield* tx.lock(digests);
    const missing = rows.filter(({ digest }) => !recordOf(present.get(digest)));
    if (missing.length > 0) yield* tx.write(missing, graceMs);
  });
}

export async function forgetRows(database: Database, digests: readonly string[]): Promise<void> {
  await database.transaction([], (tx) => tx.delete(digests));
}
