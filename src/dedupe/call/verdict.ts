import type { Key } from "../identity/keys.js";
import { duplicate, keyMismatch } from "../rejections.js";
import { isKept, type Records } from "../stores/store.js";
import type { Call } from "./call.js";
import { isRestorable } from "./results.js";

/** The first declared listed key among these. */
export function labelAmong(keys: readonly Key[]): readonly string[] | undefined {
  return keys.find(({ label }) => label)?.label;
}

/**
 * What the records of its keys mean for a call, in the store and the ledger alike: returns the
 * result to replay, throws the rejection, or returns undefined if none of them is kept.
 */
export function storedAnswer(call: Call, records: Records, layer: "store" | "ledger"): string | undefined {
  const { keys, fingerprint, sentKey, canReplay } = call.identity;
  if (sentKey && records[0] && records[0].fingerprint !== fingerprint) throw keyMismatch(layer);
  if (canReplay) {
    // The listed keys of a call with an idempotency key lead to no replay: a new key means a new request.
    const candidates = sentKey ? records.slice(0, 1) : records;
    const same = candidates.find(
      (record) => record?.fingerprint === fingerprint && isRestorable(record.result, call),
    );
    if (same) return same.result;
  }
  const kept = keys.filter((_, index) => isKept(records[index]));
  if (kept.length > 0) throw duplicate(call.rule, layer, labelAmong(kept));
  return undefined;
}
