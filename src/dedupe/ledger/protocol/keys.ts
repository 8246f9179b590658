// Reads and changes keys in the ledger from outside the call that owns them.
import type { Call } from "../../engine/call.js";
import type { Settings } from "../../settings.js";
import {
  isKept,
  type KeyRecord,
  type KeySet,
  type Records,
  type Store,
  type TimedRecord,
} from "../../stores/store.js";
import { type ClaimRow, type ClaimRows, type Database, LOCK_TIMEOUT_MS } from "../database.js";
import { throwWithAdvice } from "../errors.js";
import { live, recordOf, withStepValuesKeys } from "./rows.js";
import { transact } from "./transact.js";

/** Whether the store's record is of a permanent key that was committed through the ledger. */
export const isInLedger = (record: KeyRecord | undefined): boolean => record?.inLedger === true;

export const isHeldByAttempt = (row: KeyRecord | undefined): boolean => row?.state === "running";

export async function readRecords(
  database: Database,
  digests: readonly string[],
): Promise<Records<TimedRecord>> {
  const rows = await database.read(digests).catch(throwWithAdvice);
  return digests.map((digest) => recordOf(live(rows.get(digest))));
}

/** Writes those of the rows whose keys have no live one. */
export function rememberRows(database: Database, rows: readonly ClaimRow[], graceMs: number): Promise<void> {
  const digests = rows.map(({ digest }) => digest);
  return transact(database, digests, function* (tx) {
    const present = yield* tx.lock(digests);
    const missing = rows.filter(({ digest }) => !live(present.get(digest)));
    if (missing.length > 0) yield* tx.write(missing, graceMs);
  });
}

/** Locks the rows first, since only that wait has a time limit. */
export function forgetRows(database: Database, digests: readonly string[]): Promise<void> {
  return transact(database, digests, function* (tx) {
    yield* tx.lock(digests);
    yield* tx.delete(withStepValuesKeys(digests));
  });
}

/** For each `dedupe`, by tenant: the last ledger that `once` ran on though `createDedupe` was not given it. */
const otherLedgers = new WeakMap<Settings, Map<unknown, Database>>();

export function noteOtherLedger({ settings, tenant }: Call, database: Database): void {
  otherLedgers.set(settings, (otherLedgers.get(settings) ?? new Map()).set(tenant, database));
}

/**
 * Keeps `forget` from reporting a key free while such a ledger has its row. It does not delete the row, since
 * that would work only in the process that happens to have used the ledger.
 */
export async function assertNotInOtherLedger(
  settings: Settings,
  tenant: string | null,
  digests: readonly string[],
): Promise<void> {
  const database = otherLedgers.get(settings)?.get(tenant);
  if (!database || digests.length === 0 || !(await readRecords(database, digests)).some(isKept)) return;
  throw new Error(
    "forget cannot free a key whose row is in a ledger that createDedupe was not given. Set the ledger option. With a database for each tenant, make a dedupe for each.",
  );
}

/** The most keys that one shared read is asked for, give or take those of one call. */
const MAX_SHARED_KEYS = 1000;

interface SharedRead {
  readonly digests: Set<string>;
  readonly rows: Promise<ClaimRows | undefined>;
  hasStarted: boolean;
}

/**
 * Reads rows for calls that the store has turned away. They come in floods, and must not crowd the user's own
 * queries out of the pool. So one read runs at a time, and all who ask meanwhile share the next. Nobody shares a
 * read that has started, since it may miss a row that was written before they asked.
 */
export class SharedReads {
  readonly #database: Database;
  /** By tenant, since a ledger may choose its database by the tenant of the running request. */
  readonly #latest = new Map<unknown, SharedRead>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** Undefined if the database fails, or is silent for as long as a lock is waited for. */
  async read(tenant: unknown, digests: readonly string[]): Promise<Records | undefined> {
    let read = this.#latest.get(tenant);
    if (!read || read.hasStarted || read.digests.size >= MAX_SHARED_KEYS) read = this.#queue(tenant, read);
    for (const digest of digests) read.digests.add(digest);
    const rows = await read.rows;
    return rows && digests.map((digest) => recordOf(live(rows.get(digest))));
  }

  #queue(tenant: unknown, previous: SharedRead | undefined): SharedRead {
    const start = async (): Promise<ClaimRows> => {
      await previous?.rows;
      read.hasStarted = true;
      return this.#database.read([...read.digests]);
    };
    let timer: NodeJS.Timeout;
    const rows = new Promise<ClaimRows | undefined>((resolve) => {
      timer = setTimeout(() => resolve(undefined), LOCK_TIMEOUT_MS);
      start().then(resolve, () => resolve(undefined));
    }).finally(() => {
      clearTimeout(timer);
      if (this.#latest.get(tenant) === read) this.#latest.delete(tenant);
    });
    const read: SharedRead = { digests: new Set(), rows, hasStarted: false };
    this.#latest.set(tenant, read);
    return read;
  }
}

/**
 * Frees those of the store's records that `needsRow` picks and that have lost their row, and says whether
 * there were any. The records must have been read before the rows: a row is committed before its record
 * is written, so one that is missing afterwards was forgotten.
 */
export async function freeForgotten(
  store: Store,
  keys: KeySet,
  { records, rows }: { records: Records; rows: Records },
  needsRow: (record: KeyRecord | undefined) => boolean,
): Promise<boolean> {
  const owners = records.map((record, index) => {
    const hasRow = isKept(rows[index]) && rows[index]?.fingerprint === record?.fingerprint;
    return needsRow(record) && !hasRow ? record?.owner : undefined;
  });
  if (owners.every((owner) => owner === undefined)) return false;
  await store.forget(keys, owners);
  return true;
}

/** Tells the store of keys that a commit has forgotten. The commit stands if this fails: the next call for a permanent key finds that its row is gone. */
export async function freeInStore(call: Call, database: Database, keys: KeySet): Promise<void> {
  const { store } = call.settings;
  try {
    const records = await store.read(keys);
    if (records.some(isKept))
      await freeForgotten(store, keys, { records, rows: await readRecords(database, keys.digests) }, isKept);
  } catch (error) {
    call.report({ type: "storeError", operation: "release", error });
  }
}
