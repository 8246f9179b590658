import type { Warn } from "../events.js";

/** Keys that are read and written in one atomic step. */
export interface KeySet {
  readonly digests: readonly string[];
  /** The hash tag that puts these keys in one Redis slot. Any two sets with a key in common have the same. */
  shard(): string;
}

/** What a call presents to take, renew and settle its keys. */
export interface Hold {
  readonly keys: KeySet;
  /** Unique to one acquire, so that a late operation under it cannot touch the records of another. */
  readonly owner: string;
  /** A digest of the request, which a retry must match to be replayed. Empty if the call cannot be. */
  readonly fingerprint: string;
  readonly leaseMs: number;
}

export interface KeyRecord {
  readonly state: "running" | "kept";
  readonly owner: string;
  readonly fingerprint: string;
  readonly result: string | undefined;
  /** True for a permanent key that was committed through the ledger, whose row has the last word. */
  readonly inLedger?: boolean | undefined;
}

export interface TimedRecord extends KeyRecord {
  /** Infinity when permanent. */
  readonly remainingMs: number;
}

export const isKept = (record: KeyRecord | undefined): boolean => record?.state === "kept";

/** One item for each key, in the keys' order; undefined where the key is free. */
export type Records<T extends KeyRecord = KeyRecord> = readonly (T | undefined)[];

export type Acquisition =
  | { readonly granted: true }
  | {
      readonly granted: false;
      /** The records of other owners. */
      readonly records: Records;
      /** A quorum's vote was split: no one is known to hold the keys, so asking again may win. */
      readonly split?: boolean;
    };

export const GRANTED: Acquisition = { granted: true };

/** What becomes of one key when its call ends. */
export interface Retention {
  /** 0 frees the key; Infinity keeps it for good. */
  readonly ttlMs: number;
  readonly result?: string | undefined;
  /**
   * The ledger has this key too. The store then keeps it only over the owner's running record, never
   * over an absent one, so that a late or retried keep cannot bring back a forgotten key.
   */
  readonly inLedger?: boolean | undefined;
}

/** For each key, the owner whose kept record is to be freed; undefined leaves that key alone. */
export type Owners = readonly (string | undefined)[];

/** The retentions that release every key. */
export const freeing = ({ digests }: KeySet): Retention[] => digests.map(() => ({ ttlMs: 0 }));

/**
 * Where locks live. Every operation is atomic and safe to run twice. Contention is a returned
 * value; a rejection means that the store could not answer, and that the outcome is unknown.
 */
export interface Store {
  readonly outlivesProcess: boolean;
  /** Starts using the store. The returned function ends that use. */
  open(warn: Warn): () => void;
  /** Takes all keys or none. With `willWait`, the holders in the way will notify watchers when they end. */
  acquire(hold: Hold, willWait: boolean): Promise<Acquisition>;
  /** Restarts the lease of the owner's running keys, and says whether that was all of them. */
  renew(hold: Hold): Promise<boolean>;
  /** Keeps or frees each key, never over another owner's record, and says whether all were still held. */
  settle(hold: Hold, retentions: readonly Retention[]): Promise<boolean>;
  read(keys: KeySet): Promise<Records<TimedRecord>>;
  /** Frees the keys that are kept (with `owners`, only if by that owner), and leaves running ones alone. */
  forget(keys: KeySet, owners?: Owners): Promise<void>;
  /**
   * Calls `listener` once when listening has begun, and after that when the key's holder ends.
   * Notices can be lost, and an expiring lease sends none. The returned function stops listening.
   */
  watch(keys: KeySet, digest: string, listener: () => void): () => void;
}
