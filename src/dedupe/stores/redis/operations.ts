import {
  type Acquisition,
  GRANTED,
  type Hold,
  type KeyRecord,
  type Owners,
  type Records,
  type Retention,
  type TimedRecord,
} from "../store.js";

// Encodes operations for the Lua script and decodes its replies. The protocol is described in script.ts.

/** Numbers arrive as strings under ioredis's `stringNumbers`. */
export type Reply = number | string | readonly (number | string)[];

export interface Operation {
  readonly keys: readonly string[];
  /** The name, the number of keys, and the rest of its ARGV. */
  readonly args: readonly string[];
  /** Makes the operation that undoes this one, in case it runs although its caller was told that it failed. */
  readonly undo?: () => Operation;
}

const idOf = ({ owner, fingerprint }: Hold): string => `|${owner}|${fingerprint}`;

export function leaseOperation(
  name: "acquire" | "queue" | "renew",
  keys: readonly string[],
  hold: Hold,
): Operation {
  return { keys, args: [name, String(keys.length), idOf(hold), String(hold.leaseMs)] };
}

export function settleOperation(
  keys: readonly string[],
  hold: Hold,
  retentions: readonly Retention[],
): Operation {
  const args = ["settle", String(keys.length), idOf(hold)];
  for (const { ttlMs, result, inLedger } of retentions)
    args.push(
      `${inLedger && ttlMs > 0 ? "l" : ""}${Math.ceil(ttlMs)}`,
      result === undefined ? "" : `|${result}`,
    );
  return { keys, args };
}

export function plainOperation(name: "read" | "forget", keys: readonly string[]): Operation {
  return { keys, args: [name, String(keys.length)] };
}

export function forgetOwnedOperation(keys: readonly string[], owners: Owners): Operation {
  const marks = keys.map((_, index) => (owners[index] === undefined ? "" : `|${owners[index]}|`));
  return { keys, args: ["forgetOwned", String(keys.length), ...marks] };
}

/** The replies of `count` operations, with each reference ("=1") replaced by the long record that it names. */
export function expanded(replies: readonly Reply[], count: number): readonly Reply[] {
  if (replies.length === count) return replies;
  const inFull = (item: number | string): number | string =>
    typeof item === "string" && item[0] === "="
      ? (replies[count - 1 + Number(item.slice(1))] as string)
      : item;
  return replies.slice(0, count).map((reply) => (typeof reply === "object" ? reply.map(inFull) : reply));
}

/** The text of the error with which Redis refused an operation, if it did. */
export function refusalIn(reply: Reply): string | undefined {
  return typeof reply === "string" && reply !== "0" && reply !== "1" ? reply : undefined;
}

function decodeRecord(text: string): KeyRecord | undefined {
  if (text === "") return undefined;
  const state = text[0];
  const ownerEnd = text.indexOf("|", 2);
  const idEnd = text.indexOf("|", ownerEnd + 1);
  return {
    state: state === "r" || state === "w" ? "running" : "kept",
    owner: text.slice(2, ownerEnd),
    fingerprint: text.slice(ownerEnd + 1, idEnd < 0 ? undefined : idEnd),
    result: idEnd < 0 ? undefined : text.slice(idEnd + 1),
    inLedger: state === "l" || undefined,
  };
}

export function decodeHeld(reply: Reply): boolean {
  return Number(reply) === 1;
}

export function decodeAcquisition(reply: Reply): Acquisition {
  return typeof reply === "object"
    ? { granted: false, records: reply.map((text) => decodeRecord(String(text))) }
    : GRANTED;
}

export function decodeRead(reply: Reply): Records<TimedRecord> {
  const pairs = reply as readonly (number | string)[];
  return Array.from({ length: pairs.length / 2 }, (_, index) => {
    const record = decodeRecord(String(pairs[2 * index]));
    const remainingMs = Number(pairs[2 * index + 1]);
    return record && { ...record, remainingMs: remainingMs === -1 ? Infinity : Math.max(0, remainingMs) };
  });
}
