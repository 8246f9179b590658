import type { Key } from "../identity/keys.js";
import { databaseOf } from "../ledger/ledger.js";
import {
  assertNotInOtherLedger,
  forgetRows,
  freeForgotten,
  isHeldByAttempt,
  isInLedger,
  readRecords,
  rememberRows,
} from "../ledger/protocol/keys.js";
import { graceMsOf } from "../ledger/protocol/rows.js";
import { newOwner } from "../owner.js";
import type { Settings } from "../settings.js";
import { type Hold, isKept, type KeySet, type TimedRecord } from "../stores/store.js";
import type { KeyStatus } from "../types.js";
import type { Target } from "./fields.js";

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
    ...(isHeldByAttempt(ledger) && { attemptId: ledger?.owner }),
  };
}

function subset({ keySet }: Target, found: readonly { readonly key: Key }[]): KeySet {
  return { ...keySet, digests: found.map(({ key }) => key.digest) };
}

/** Shows and changes keys from outside any call. */
export class Registry {
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async inspect(target: Target): Promise<KeyStatus[]> {
    return (await this.#read(target)).map(statusOf);
  }

  async remember(target: Target): Promise<KeyStatus[]> {
    const { store, ledger, leaseMs } = this.#settings;
    const { fingerprint } = target;
    const wanted = (await this.#read(target))
      .map((found) => ({ key: found.key, ttlMs: this.#ttlToRemember(target, found) }))
      .filter(({ ttlMs }) => ttlMs > 0);
    const database = databaseOf(ledger);
    const rows = wanted.map(({ key, ttlMs }) => ({ digest: key.digest, fingerprint, remainingMs: ttlMs }));
    if (database && rows.length > 0) await rememberRows(database, rows, graceMsOf(this.#settings));

    const inStore = wanted.map(async ({ key, ttlMs }) => {
      const hold: Hold = { keys: subset(target, [{ key }]), owner: newOwner(), fingerprint, leaseMs };
      // A record that defers to the ledger is only ever written over its owner's running one.
      const inLedger = database !== undefined && ttlMs === Infinity;
      if (!inLedger || (await store.acquire(hold, false)).granted)
        await store.settle(hold, [{ ttlMs, inLedger }]);
    });
    await Promise.all(inStore);
    return this.inspect(target);
  }

  /** Frees only the keys that it has seen kept, and so exactly those that it lists. */
  async forget(target: Target): Promise<KeyStatus[]> {
    const { store, ledger } = this.#settings;
    const kept = (await this.#read(target)).filter((found) => isKept(found.store ?? found.ledger));

    // The ledger goes first. Should the store then fail, a permanent key is free all the same.
    const database = databaseOf(ledger);
    if (database && kept.length > 0) await forgetRows(database, subset(target, kept).digests);
    await assertNotInOtherLedger(this.#settings, target.tenant, target.keySet.digests);
    // For that very reason a new call may have such a key by now, so those go only if the owner is unchanged.
    const deferring = kept.filter((found) => database && isInLedger(found.store));
    const others = kept.filter((found) => found.store && !deferring.includes(found));
    const owners = deferring.map((found) => found.store?.owner);
    if (deferring.length > 0) await store.forget(subset(target, deferring), owners);
    if (others.length > 0) await store.forget(subset(target, others));
    return kept.map(statusOf);
  }

  /** A key that only one layer has is copied to the other, unless the copy would stand in the way of a replay. */
  #ttlToRemember({ rule }: Target, { key, store, ledger }: KeyRecords): number {
    const record = store ?? ledger;
    if (!record) return key.kind === "idempotency" ? this.#settings.idempotencyTtlMs : rule.ttlMs;
    return isKept(record) && record.fingerprint === "" ? record.remainingMs : 0;
  }

  /** The ledger is read first: a call that has written a row by then is sure to show in the store, as running or kept. */
  async #read({ keys, keySet }: Target): Promise<KeyRecords[]> {
    if (keys.length === 0) return [];
    const { store, ledger } = this.#settings;
    const database = databaseOf(ledger);
    const rows = database && (await readRecords(database, keySet.digests));
    let records = await store.read(keySet);
    if (database && records.some(isInLedger)) {
      const both = { records, rows: await readRecords(database, keySet.digests) };
      if (await freeForgotten(store, keySet, both, isInLedger)) records = await store.read(keySet);
    }
    return keys.map((key, index) => ({ key, store: records[index], ledger: rows?.[index] }));
  }
}
