import type { Warn } from "../events.js";
import { checkOptions, integer } from "../options.js";
import { ExpiringMap } from "./expiring-map.js";
import { Listeners } from "./listeners.js";
import {
  type Acquisition,
  GRANTED,
  type Hold,
  isKept,
  type KeyRecord,
  type KeySet,
  type Owners,
  type Records,
  type Retention,
  type Store,
  type TimedRecord,
} from "./store.js";

interface Entry extends KeyRecord {
  readonly expiresAt: number;
  readonly bytes: number;
}

/** About what a key and its record take on the heap, without a result. */
const RECORD_BYTES = 400;
const DEFAULT_MAX_BYTES = 256 * 1024 * 1024;
/** The share of the limit at which the store warns. */
const NEARLY_FULL = 0.8;
/** It warns again only after falling under this share, so that a store hovering at 80% floods no log. */
const ROOMY = 0.5;

export interface MemoryStoreOptions {
  /** The most that keys and results may take. A warning comes at 80% of it. Default 256 MiB. */
  maxBytes?: number | undefined;
}

/** Never over another owner's record. A key that the ledger has too is not brought back once it is gone. */
function maySettle(entry: Entry | undefined, { owner }: Hold, retention: Retention | undefined): boolean {
  return entry ? entry.state === "running" && entry.owner === owner : !retention?.inLedger;
}

class MemoryStore implements Store {
  readonly outlivesProcess = false;
  readonly #entries = new ExpiringMap<Entry>();
  readonly #listeners = new Listeners();
  readonly #maxBytes: number;
  readonly #warners = new Set<Warn>();
  #warned = false;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  open(warn: Warn): () => void {
    this.#warners.add(warn);
    return () => void this.#warners.delete(warn);
  }

  async acquire(hold: Hold): Promise<Acquisition> {
    const { digests } = hold.keys;
    const records = digests.map((digest) =>
      this.#isRunning(digest, hold) ? undefined : this.#entries.get(digest),
    );
    if (records.some(Boolean)) return { granted: false, records };
    this.#assertRoomFor(digests.length);
    for (const digest of digests) this.#write(digest, hold, "running", { ttlMs: hold.leaseMs });
    this.#warnIfNearlyFull();
    return GRANTED;
  }

  async renew(hold: Hold): Promise<boolean> {
    const held = hold.keys.digests.filter((digest) => this.#isRunning(digest, hold));
    for (const digest of held) this.#write(digest, hold, "running", { ttlMs: hold.leaseMs });
    return held.length === hold.keys.digests.length;
  }

  async settle(hold: Hold, retentions: readonly Retention[]): Promise<boolean> {
    const { digests } = hold.keys;
    const entries = digests.map((digest) => this.#entries.get(digest));
    // Only absent keys need room. A holder's own are kept even past the limit, since its write has happened.
    const added = retentions.filter(({ ttlMs, inLedger }, index) => !entries[index] && ttlMs && !inLedger);
    this.#assertRoomFor(added.length);
    for (const [index, digest] of digests.entries()) {
      const retention = retentions[index];
      if (!maySettle(entries[index], hold, retention)) continue;
      if (retention?.ttlMs) this.#write(digest, hold, "kept", retention);
      else this.#entries.delete(digest);
      // Listeners run in a microtask, so that none sees a call with only some of its keys settled.
      if (this.#listeners.has(digest)) queueMicrotask(() => this.#listeners.notify(digest));
    }
    this.#warnIfNearlyFull();
    return entries.every((entry) => entry?.owner === hold.owner);
  }

  async read({ digests }: KeySet): Promise<Records<TimedRecord>> {
    return digests.map((digest) => {
      const entry = this.#entries.get(digest);
      return entry && { ...entry, remainingMs: Math.ceil(entry.expiresAt - performance.now()) };
    });
  }

  async forget({ digests }: KeySet, owners?: Owners): Promise<void> {
    for (const [index, digest] of digests.entries()) {
      const entry = this.#entries.get(digest);
      if (isKept(entry) && (!owners || owners[index] === entry?.owner)) this.#entries.delete(digest);
    }
  }

  watch(_keys: KeySet, digest: string, listener: () => void): () => void {
    this.#listeners.add(digest, listener);
    queueMicrotask(() => this.#listeners.notifyOne(digest, listener));
    return () => this.#listeners.remove(digest, listener);
  }

  #isRunning(digest: string, { owner }: Hold): boolean {
    const entry = this.#entries.get(digest);
    return entry?.state === "running" && entry.owner === owner;
  }

  /** Evicting a live key would let its duplicate through, so a full store refuses instead. */
  #assertRoomFor(keyCount: number): void {
    const fits = (): boolean => this.#entries.bytes + keyCount * RECORD_BYTES <= this.#maxBytes;
    if (keyCount === 0 || fits()) return;
    this.#entries.dropExpired();
    if (!fits())
      throw new Error("The memory store is full. Raise maxBytes, shorten the windows, or use Redis.");
  }

  #warnIfNearlyFull(): void {
    const share = this.#entries.bytes / this.#maxBytes;
    if (share < ROOMY) this.#warned = false;
    if (share < NEARLY_FULL || this.#warned) return;
    this.#warned = true;
    const message = `The memory store has used 80% of its ${this.#maxBytes} bytes, and refuses new keys when full. Raise maxBytes, shorten the windows, or use Redis.`;
    for (const warn of this.#warners) warn("MEMORY_STORE_NEARLY_FULL", message);
  }

  #write(
    digest: string,
    { owner, fingerprint }: Hold,
    state: Entry["state"],
    { ttlMs, result, inLedger }: Retention,
  ): void {
    const bytes = RECORD_BYTES + 2 * (result?.length ?? 0);
    this.#entries.set(digest, {
      state,
      owner,
      fingerprint,
      result,
      inLedger: (inLedger && ttlMs === Infinity) || undefined,
      expiresAt: performance.now() + ttlMs,
      bytes,
    });
  }
}

/** A store for one process. It forgets everything when the process ends. */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  if (typeof options !== "object" || options === null) {
    throw new TypeError("memoryStore: the options must be an object.");
  }
  checkOptions("memoryStore", options, { maxBytes: integer(RECORD_BYTES, Number.MAX_SAFE_INTEGER) });
  return new MemoryStore(options.maxBytes ?? DEFAULT_MAX_BYTES);
}
