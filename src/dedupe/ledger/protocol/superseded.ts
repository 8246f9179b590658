import { decrypted } from "../../results/encryption.js";
import type { Notes } from "../../results/text.js";
import type { KeyRecord } from "../../stores/store.js";

function callIdOf(result: string, key: Buffer | undefined): string | undefined {
  const text = decrypted(result, key);
  return text.startsWith("c{") ? (JSON.parse(text.slice(1)) as Notes).callId : undefined;
}

/**
 * Whether a row is that of a later call than the store's record, although both are of the very same request: a
 * booking was cancelled while the store could not be told, and then made again. Their results cannot simply be
 * compared, since the row has what `once` returned, and the record what the resolver made of that.
 */
export function supersedes(
  row: KeyRecord | undefined,
  record: KeyRecord | undefined,
  key: Buffer | undefined,
): boolean {
  if (row?.result === undefined || record?.result === undefined) return false;
  try {
    return callIdOf(row.result, key) !== callIdOf(record.result, key);
  } catch {
    // A damaged text is reported by the call that tries to replay it.
    return false;
  }
}
