import type { Warn } from "../events.js";
import { hasMethods } from "../options.js";
import { Majority } from "./majority.js";
import {
  type Acquisition,
  freeing,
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

/** Regroups the servers' answers: for each key, the record that each server has. */
function byKey<T extends KeyRecord>({ digests }: KeySet, answers: readonly Records<T>[]): Records<T>[] {
  return digests.map((_, index) => answers.map((records) => records[index]));
}

/**
 * The record that speaks for one key: a kept one if any answer has one (with a result, if any has), else
 * the running one with most votes. A record that defers to the ledger may be left over from a forgotten
 * key, so it never hides a kept record that does not.
 */
function strongest<T extends KeyRecord>(seen: Records<T>): T | undefined {
  const votes = (record: T | undefined): number =>
    seen.filter((other) => other && other.owner === record?.owner).length;
  const kept = seen.filter(isKept);
  const plain = kept.filter((record) => !record?.inLedger);
  const candidates = plain.length > 0 ? plain : kept;
  return (
    candidates.find((record) => record?.result !== undefined) ??
    candidates[0] ??
    seen.toSorted((a, b) => votes(b) - votes(a))[0]
  );
}

function refusalsAmong(votes: readonly Acquisition[]): Records[] {
  return votes.flatMap((vote) => (vote.granted ? [] : [vote.records]));
}

/** The Redlock algorithm. Its allowance for clock drift is `validMs` in engine/lock.ts, which serves every store. */
class QuorumStore implements Store {
  readonly outlivesProcess: boolean;
  readonly #stores: readonly Store[];
  readonly #majority: Majority;

  constructor(stores: readonly Store[]) {
    this.outlivesProcess = stores.every((store) => store.outlivesProcess);
    this.#stores = stores;
    this.#majority = new Majority(stores.length);
  }

  open(warn: Warn): () => void {
    return this.#onEach((store) => store.open(warn));
  }

  /**
   * It does not wait for the servers beyond a majority, so that a frozen one delays no call. That is enough:
   * a keep is confirmed by a majority too, and two majorities share a server.
   */
  async acquire(hold: Hold, willWait: boolean): Promise<Acquisition> {
    const won = (votes: readonly Acquisition[]): boolean =>
      this.#majority.has(votes, ({ granted }) => granted);
    const lost = (votes: readonly Acquisition[]): boolean => this.#isTaken(refusalsAmong(votes));
    const asked = this.#stores.map((store) => store.acquire(hold, willWait));
    let granted = false;
    try {
      const votes = await this.#majority.gather(asked, (sofar) => won(sofar) || lost(sofar));
      const taken = lost(votes);
      granted = won(votes) && !taken;
      if (granted) return GRANTED;
      return { granted, records: byKey(hold.keys, refusalsAmong(votes)).map(strongest), split: !taken };
    } finally {
      if (!granted) this.#giveBack(hold, asked);
    }
  }

  async renew(hold: Hold): Promise<boolean> {
    const asked = this.#stores.map((store) => store.renew(hold));
    // A renewal runs in the background, so it can wait for a slow server whose vote would decide it.
    return this.#verdict(
      await this.#majority.gather(asked, (sofar) => this.#isDecided(sofar), { patient: true }),
    );
  }

  async settle(hold: Hold, retentions: readonly Retention[]): Promise<boolean> {
    const asked = this.#stores.map((store) => store.settle(hold, retentions));
    const votes = await this.#majority.gather(asked, (sofar) => this.#isDecided(sofar));
    // An undecided keep throws, so that it is tried again. An undecided release need not: the lease expires.
    return retentions.some(({ ttlMs }) => ttlMs > 0)
      ? this.#verdict(votes)
      : !this.#majority.lacks(votes, Boolean);
  }

  async read(keys: KeySet): Promise<Records<TimedRecord>> {
    const agree = (seen: Records): boolean =>
      seen.some((record) => this.#majority.has(seen, (other) => other?.owner === record?.owner));
    const asked = this.#stores.map((store) => store.read(keys));
    const answers = await this.#majority.gather(asked, (sofar) => byKey(keys, sofar).every(agree));
    // Running records on only a minority are left over from a failed acquire, so the key counts as free.
    const isFree = (seen: Records): boolean =>
      !seen.some(isKept) && this.#majority.has(seen, (record) => !record);
    return byKey(keys, answers).map((seen) => (isFree(seen) ? undefined : strongest(seen)));
  }

  /**
   * The plain form needs every server, since one kept record left behind could still win. With `owners`
   * a majority is enough: the next call that meets such a leftover asks the ledger, and frees it again.
   */
  async forget(keys: KeySet, owners?: Owners): Promise<void> {
    const asked = this.#stores.map((store) => store.forget(keys, owners));
    if (owners) await this.#majority.gather(asked, (answers) => answers.length >= this.#majority.size);
    else await Promise.all(asked);
  }

  /**
   * Notifies only once a majority of the servers have, as they do when the real holder ends. A waiter's
   * failed acquire takes and releases the servers that the holder did not win. If that woke the other
   * waiters, they would wake one another in a loop for as long as the holder runs.
   */
  watch(keys: KeySet, digest: string, listener: () => void): () => void {
    const heard = new Set<Store>();
    return this.#onEach((store) =>
      store.watch(keys, digest, () => {
        if (heard.add(store).size < this.#majority.size) return;
        heard.clear();
        listener();
      }),
    );
  }

  #onEach(start: (store: Store) => () => void): () => void {
    const stops = this.#stores.map(start);
    return () => {
      for (const stop of stops) stop();
    };
  }

  /** Whether the refusals are final: any of them has a kept key, or one owner holds keys on a majority. */
  #isTaken(refusals: readonly Records[]): boolean {
    if (refusals.some((records) => records.some(isKept))) return true;
    const owners = refusals.map((records) => new Set(records.flatMap((record) => record?.owner ?? [])));
    return owners.some((seen) =>
      [...seen].some((owner) => this.#majority.has(owners, (other) => other.has(owner))),
    );
  }

  #isDecided(held: readonly boolean[]): boolean {
    return this.#majority.has(held, Boolean) || this.#majority.lacks(held, Boolean);
  }

  #verdict(held: readonly boolean[]): boolean {
    if (!this.#isDecided(held)) throw new Error("Too few Redis servers confirmed the lock.");
    return this.#majority.has(held, Boolean);
  }

  /** After a failed acquire, releases the servers that granted it, also those that answer later. */
  #giveBack(hold: Hold, asked: readonly Promise<Acquisition>[]): void {
    for (const [index, store] of this.#stores.entries()) {
      // Errors need no handling: a store undoes its own failed acquire, and an unreleased lease expires.
      asked[index]?.then(({ granted }) => granted && store.settle(hold, freeing(hold.keys))).catch(() => {});
    }
  }
}

/** A store that holds a lock when a majority of independent Redis servers grant it. */
export function quorumStore(stores: readonly Store[]): Store {
  if (!Array.isArray(stores) || !stores.every((store) => hasMethods(store, "acquire"))) {
    throw new TypeError("quorumStore: pass an array of stores, each made by redisStore(client).");
  }
  if (stores.length < 3 || new Set(stores).size < stores.length) {
    throw new TypeError(
      "quorumStore: it takes at least 3 different stores, so that a majority outlives one.",
    );
  }
  return new QuorumStore([...stores]);
}
