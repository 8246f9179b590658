import type { Warn } from "../events.js";
import { hasMethods } from "../settings.js";
import {
  type Acquisition,
  freeing,
  GRANTED,
  type Hold,
  type Keeping,
  type KeyRecord,
  type KeySet,
  type Records,
  type Store,
  type TimedRecord,
} from "./store.js";

/** How long an undecided vote waits for the rest, once a majority has answered. */
const STRAGGLER_MS = 25;

/** For each key, a kept record if any server has one (with a result, if any has), else a running one. */
function merge<T extends KeyRecord>({ digests }: KeySet, answers: readonly Records<T>[]): Records<T> {
  return digests.map((_, index) => {
    const seen = answers.flatMap((records) => records[index] ?? []);
    return seen.find(({ result }) => result !== undefined) ?? seen.find(({ state }) => state === "kept") ?? seen[0];
  });
}

const refusals = (votes: readonly Acquisition[]): Records[] => votes.flatMap((vote) => (vote.granted ? [] : [vote.records]));

const anyKept = (answers: readonly Records[]): boolean => answers.flat().some((record) => record?.state === "kept");

/** Redlock. The allowance for clock drift is in the lease, which all stores share. */
class QuorumStore implements Store {
  readonly outlivesProcess: boolean;
  readonly #stores: readonly Store[];
  readonly #majority: number;

  constructor(stores: readonly Store[]) {
    this.outlivesProcess = stores.every((store) => store.outlivesProcess);
    this.#stores = stores;
    this.#majority = Math.floor(stores.length / 2) + 1;
  }

  open(warn: Warn): () => void {
    return this.#onEach((store) => store.open(warn));
  }

  async acquire(hold: Hold, willWait: boolean): Promise<Acquisition> {
    const won = (votes: readonly Acquisition[]): boolean => this.#isMajority(votes, ({ granted }) => granted);
    const lost = (votes: readonly Acquisition[]): boolean => anyKept(refusals(votes)) || this.#heldByOne(refusals(votes));
    const asked = this.#stores.map((store) => store.acquire(hold, willWait));
    let acquisition: Acquisition | undefined;
    try {
      const votes = await this.#gather(asked, (sofar) => won(sofar) || lost(sofar), STRAGGLER_MS);
      acquisition =
        won(votes) && !lost(votes)
          ? GRANTED
          : { granted: false, records: merge(hold.keys, refusals(votes)), split: !lost(votes) };
      return acquisition;
    } finally {
      if (!acquisition?.granted) this.#giveBack(hold, asked);
    }
  }

  renew(hold: Hold): Promise<boolean> {
    return this.#vote(this.#stores.map((store) => store.renew(hold)));
  }

  async settle(hold: Hold, keepings: readonly Keeping[]): Promise<boolean> {
    const asked = this.#stores.map((store) => store.settle(hold, keepings));
    const votes = await this.#gather(asked, (sofar) => this.#isMajority(sofar, Boolean), STRAGGLER_MS);
    return !this.#isLost(votes);
  }

  async read(keys: KeySet): Promise<Records<TimedRecord>> {
    const asked = this.#stores.map((store) => store.read(keys));
    return merge(keys, await this.#gather(asked, () => false, STRAGGLER_MS));
  }

  /** Needs every server, since one kept record left behind would still win. */
  async forget(keys: KeySet): Promise<void> {
    await Promise.all(this.#stores.map((store) => store.forget(keys)));
  }

  watch(keys: KeySet, digest: string, listener: () => void): () => void {
    return this.#onEach((store) => store.watch(keys, digest, listener));
  }

  #onEach(start: (store: Store) => () => void): () => void {
    const stops = this.#stores.map(start);
    return () => {
      for (const stop of stops) stop();
    };
  }

  #isMajority<T>(items: readonly T[], counts: (item: T) => boolean): boolean {
    return items.filter(counts).length >= this.#majority;
  }

  /** So many servers lack our records that a majority cannot have them. */
  #isLost(votes: readonly boolean[]): boolean {
    return votes.filter((held) => !held).length > this.#stores.length - this.#majority;
  }

  #heldByOne(answers: readonly Records[]): boolean {
    const owners = answers.map((records) => new Set(records.flatMap((record) => record?.owner ?? [])));
    return owners.some((seen) => [...seen].some((owner) => this.#isMajority(owners, (other) => other.has(owner))));
  }

  /** Releases each grant of a lost vote, also one that is still on its way. */
  #giveBack(hold: Hold, asked: readonly Promise<Acquisition>[]): void {
    for (const [index, store] of this.#stores.entries()) {
      // A store takes back a failed acquire itself, and a failed release ends with the lease.
      asked[index]?.then(({ granted }) => granted && store.settle(hold, freeing(hold.keys))).catch(() => {});
    }
  }

  async #vote(asked: readonly Promise<boolean>[]): Promise<boolean> {
    const votes = await this.#gather(asked, (sofar) => this.#isMajority(sofar, Boolean) || this.#isLost(sofar));
    if (this.#isMajority(votes, Boolean)) return true;
    if (this.#isLost(votes)) return false;
    throw new Error("Too few Redis servers confirmed the lease.");
  }

  /**
   * Collects answers until they decide the matter, all are in, or `stragglerMs` has passed since a
   * majority answered. Rejects as soon as no majority can answer.
   */
  #gather<T>(asked: readonly Promise<T>[], decided: (answers: readonly T[]) => boolean, stragglerMs?: number): Promise<T[]> {
    return new Promise((resolve, reject) => {
      const answers: T[] = [];
      const errors: unknown[] = [];
      let timer: NodeJS.Timeout | undefined;
      let done = false;
      const finish = (): void => {
        done = true;
        clearTimeout(timer);
        resolve([...answers]);
      };
      const tally = (): void => {
        if (done) return;
        if (errors.length > asked.length - this.#majority) {
          reject(new AggregateError(errors, "No majority of the Redis servers answered."));
        } else if (decided(answers) || answers.length + errors.length === asked.length) {
          finish();
        } else if (stragglerMs !== undefined && answers.length >= this.#majority) {
          timer ??= setTimeout(finish, stragglerMs);
        }
      };
      for (const answer of asked) {
        void answer.then((value) => answers.push(value), (error: unknown) => errors.push(error)).then(tally);
      }
    });
  }
}

/** A store that holds a lock when a majority of independent Redis servers grant it. */
export function quorumStore(stores: readonly Store[]): Store {
  if (!Array.isArray(stores) || !stores.every((store) => hasMethods(store, "acquire"))) {
    throw new TypeError("quorumStore: pass an array of stores, each made by redisStore(client).");
  }
  if (stores.length < 3 || new Set(stores).size < stores.length) {
    throw new TypeError("quorumStore: it takes at least 3 different stores, so that a majority outlives one.");
  }
  return new QuorumStore([...stores]);
}
