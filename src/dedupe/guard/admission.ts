import { setTimeout as sleep } from "node:timers/promises";
import type { Key } from "../identity/keys.js";
import { inProgress, unavailable } from "../rejections.js";
import { freeing, type Hold, type Records, type Store } from "../stores/store.js";
import type { Call } from "./call.js";
import { Lease, validMs } from "./lease.js";
import { newOwner } from "./owner.js";
import { labelAmong, storedAnswer } from "./verdict.js";
import type { Waiter, Waiting } from "./waiting.js";

/** How often one attempt asks again after a split vote, or a grant that came too late to use. */
const MAX_RETRIES = 6;
const RETRY_JITTER_MS = 10;
/** A waiter that wakes this far past its deadline was paused, and what it waited for may have expired since. */
const MAX_OVERDUE_MS = 1000;

/** Gets calls their keys, or their answer. */
export class Admission {
  readonly #store: Store;
  readonly #waiting: Waiting;
  #closed = false;

  constructor(store: Store, waiting: Waiting) {
    this.#store = store;
    this.#waiting = waiting;
  }

  /** Returns a result to replay, or undefined if the resolver may run. Throws the rejection otherwise. */
  async admit(call: Call): Promise<string | undefined> {
    if (call.keys.length === 0) return undefined;
    const waiter = call.waitMs > 0 ? this.#waiting.newWaiter() : undefined;
    // A call that can wait must not overtake those that already do, so it only looks at its keys.
    const queued =
      waiter !== undefined && call.keySet.digests.some((digest) => this.#waiting.hasLine(digest));
    const records = await this.#attempt(call, queued);
    if (!records) return undefined;
    const answer = storedAnswer(call, records, "store");
    if (answer !== undefined) return answer;
    const blocking = this.#blocking(call, records);
    if (!waiter) throw inProgress(call.site.rule, "store", labelAmong(blocking));
    return this.#wait(call, waiter, blocking);
  }

  /** Refuses the calls that are still waiting. */
  close(): void {
    this.#closed = true;
    this.#waiting.wakeAll();
  }

  async #wait(call: Call, waiter: Waiter, firstBlocking: readonly Key[]): Promise<string | undefined> {
    const startedAt = performance.now();
    const leftMs = (): number => startedAt + call.waitMs - performance.now();
    let blocking = firstBlocking;
    let wakes: "nobody" | "next" | "all" = "next";
    try {
      while (
        leftMs() > 0 &&
        this.#waiting.join(
          waiter,
          call.keySet,
          blocking.map(({ digest }) => digest),
        )
      ) {
        if (!this.#closed) await this.#waiting.sleep(waiter, leftMs());
        if (this.#closed) throw unavailable("store");
        if (leftMs() < -MAX_OVERDUE_MS) break;
        call.begin();
        const records = await this.#attempt(call, false);
        if (call.granted) wakes = "nobody";
        if (!records) return undefined;
        if (records.some((record) => record?.state === "kept")) wakes = "all";
        const answer = storedAnswer(call, records, "store");
        if (answer !== undefined) return answer;
        blocking = this.#blocking(call, records);
      }
      throw inProgress(call.site.rule, "store", labelAmong(blocking));
    } finally {
      call.site.waitedMs = performance.now() - startedAt;
      this.#waiting.leave(waiter, wakes);
    }
  }

  /** The keys in the call's way: those that are running or, if none is, those that others wait for. */
  #blocking({ keys }: Call, records: Records): readonly Key[] {
    const running = keys.filter((_, index) => records[index]);
    if (running.length > 0) return running;
    const awaited = keys.filter(({ digest }) => this.#waiting.hasLine(digest));
    return awaited.length > 0 ? awaited : keys;
  }

  /** The records in the call's way, or undefined if it may run: with its keys, or without the store. */
  async #attempt(call: Call, onlyLook: boolean): Promise<Records | undefined> {
    const { site, keySet, fingerprint } = call;
    const { leaseMs } = site.settings;
    try {
      if (onlyLook) return await this.#store.read(keySet);
      for (let retries = 0; ; retries++) {
        const hold: Hold = { keys: keySet, owner: newOwner(), fingerprint, leaseMs };
        call.hold = hold;
        const askedAt = performance.now();
        const acquisition = await this.#store.acquire(hold, call.waitMs > 0);
        if (!acquisition.granted) {
          if (!acquisition.split || retries === MAX_RETRIES) return acquisition.records;
          await sleep(Math.random() * RETRY_JITTER_MS * (retries + 1));
        } else if (performance.now() - askedAt < validMs(leaseMs)) {
          call.granted = true;
          call.lease = new Lease(site, hold, askedAt);
          return undefined;
        } else {
          await this.#store.settle(hold, freeing(keySet));
          if (retries === MAX_RETRIES)
            throw new Error("The store's grants arrive after their lease has run out.");
        }
      }
    } catch (error) {
      site.report({ type: "storeError", operation: "acquire", error });
      if (!site.rule.proceeds) throw unavailable("store");
      site.report({ type: "proceeded", error });
      return undefined;
    }
  }
}
