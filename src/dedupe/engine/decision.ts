// What becomes of a call whose keys are taken. The store's records and the ledger's rows are judged alike.
import type { Observation } from "../events.js";
import type { Key } from "../identity/keys.js";
import { duplicate, earlierCallFailed, keyMismatch, type Rejection } from "../rejections.js";
import { isKept, type Records } from "../stores/store.js";
import type { Call } from "./call.js";

export interface Replay {
  readonly kind: "replay";
  /** Makes the stored result again. May return a promise. */
  readonly restore: () => unknown;
}

export interface Reject {
  readonly kind: "reject";
  readonly rejection: Rejection;
}

/** Only under "observe". An enforced call does its waiting, and then gets another decision. */
export interface Wait {
  readonly kind: "wait";
  readonly key: readonly string[] | undefined;
}

export const reject = (rejection: Rejection): Reject => ({ kind: "reject", rejection });

/** The first declared listed key among these. */
export function labelAmong(keys: readonly Key[]): readonly string[] | undefined {
  return keys.find(({ label }) => label)?.label;
}

/** The record after those of the call's keys is that of its click. */
export const hasFailedClick = ({ identity }: Call, records: Records): boolean =>
  isKept(records[identity.keys.length]);

/** What the records of its keys mean for a call. Undefined if they are all free, or held by running calls. */
export function decideByRecords(
  call: Call,
  records: Records,
  layer: "store" | "ledger",
): Replay | Reject | undefined {
  const { keys, fingerprint, sentKey, canReplay } = call.identity;
  if (sentKey && records[0] && records[0].fingerprint !== fingerprint) return reject(keyMismatch(layer));
  if (canReplay) {
    // The listed keys of a call with an idempotency key lead to no replay: a new key means a new request.
    for (const record of sentKey ? records.slice(0, 1) : records) {
      const text = record?.fingerprint === fingerprint ? record.result : undefined;
      const restore = text !== undefined && call.front.restorer(call, text);
      if (restore) return { kind: "replay", restore };
    }
  }
  if (hasFailedClick(call, records)) return reject(earlierCallFailed(call.rule));
  if (!records.some(isKept)) return undefined;
  return reject(duplicate(call.rule, layer, labelAmong(keys.filter((_, index) => isKept(records[index])))));
}

export function observationOf(decision: Replay | Reject | Wait): Observation {
  if (decision.kind === "replay") return { would: "replay" };
  if (decision.kind === "wait") return { would: "wait", key: decision.key };
  return { would: "reject", code: decision.rejection.code, key: decision.rejection.key };
}
