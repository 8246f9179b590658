// Shows and changes keys from outside any call.
import type { DatabaseGuard } from "../engine/database-guard.js";
import type { Key } from "../identity/keys.js";
import { newOwner } from "../owner.js";
import type { Settings } from "../settings.js";
import { type Hold, isKept, type KeySet, type TimedRecord } from "../stores/store.js";
import type { KeyStatus } from "../types.js";
import type { Target } from "./fields.js";

export interface Layers {
  readonly settings: Settings;
  readonly rows: DatabaseGuard["keys"] | undefined;
}

/** One key's record in each layer. */
interface KeyRecords {
  readonly key: Key;
  readonly store: TimedRecord | undefined;
  readonly ledger: TimedRecord | undefined;
}

function statusOf({ key, store, ledger }: KeyRecords): KeyStatus {
  const record = store ?? ledger;
  return {
    kind: key.kind,
    key: key.label ?? [],
    digest: key.digest,
    state: record?.state ?? "free",
    remainingMs: record && record.remainingMs !== Infinity ? record.remainingMs : null,
    replayable: (store?.result ?? ledger?.result) !== undefined,
    heldIn: [...(store ? ["store" as const] : []), ...(ledger ? ["ledger" as const] : [])],
    ...(ledger?.state === "running" && { attemptId: ledger.owner }),
  };
}

function subset({ keySet }: Target, found: readonly { readonly key: Key }[]): KeySet {
  return { ...keySet, digests: found.map(({ key }) => key.digest) };
}

async function read({ settings, rows }: Layers, { keys, keySet }: Target): Promise<KeyRecords[]> {
  if (keys.length === 0) return [];
  const found = rows ? await rows.read(keySet) : { store: await settings.store.read(keySet), ledger: [] };
  return keys.map((key, index) => ({ key, store: found.store[index], ledger: found.ledger[index] }));
}

export async function inspect(layers: Layers, target: Target): Promise<KeyStatus[]> {
  return (await read(layers, target)).map(statusOf);
}

export async function remember(layers: Layers, target: Target): Promise<KeyStatus[]> {
  const { store, leaseMs, idempotencyTtlMs } = layers.settings;
  const { fingerprint, rule } = target;
  /** A key that only one layer has is copied to the other, unless the copy would stand in the way of a replay. */
  function ttlOf(found: KeyRecords): number {
    const record = found.store ?? found.ledger;
    if (!record) return found.key.kind === "idempotency" ? idempotencyTtlMs : rule.ttlMs;
    return isKept(record) && record.fingerprint === "" ? record.remainingMs : 0;
  }
  const wanted = (await read(layers, target))
    .map((found) => ({ key: found.key, ttlMs: ttlOf(found) }))
    .filter(({ ttlMs }) => ttlMs > 0);
  const rows = wanted.map(({ key, ttlMs }) => ({ digest: key.digest, fingerprint, remainingMs: ttlMs }));
  if (rows.length > 0) await layers.rows?.remember(rows);

  const inStore = wanted.map(async ({ key, ttlMs }) => {
    const hold: Hold = { keys: subset(target, [{ key }]), owner: newOwner(), fingerprint, leaseMs };
    // A record that defers to the ledger is only ever written over its owner's running one.
    const inLedger = layers.rows !== undefined && ttlMs === Infinity;
    if (!inLedger || (await store.acquire(hold, false)).granted)
      await store.settle(hold, [{ ttlMs, inLedger }]);
  });
  await Promise.all(inStore);
  return inspect(layers, target);
}

/** Frees only the keys that it has seen kept, and so exactly those that it lists. */
export async function forget(layers: Layers, target: Target): Promise<KeyStatus[]> {
  const { store } = layers.settings;
  const kept = (await read(layers, target)).filter((found) => isKept(found.store ?? found.ledger));

  // The ledger goes first. Should the store then fail, a permanent key is free all the same.
  if (kept.length > 0) await layers.rows?.forget(subset(target, kept).digests);
  // For that very reason a new call may have such a key by now, so those go only if the owner is unchanged.
  const deferring = kept.filter((found) => layers.rows && found.store?.inLedger);
  const others = kept.filter((found) => found.store && !deferring.includes(found));
  const owners = deferring.map((found) => found.store?.owner);
  if (deferring.length > 0) await store.forget(subset(target, deferring), owners);
  if (others.length > 0) await store.forget(subset(target, others));
  return kept.map(statusOf);
}
