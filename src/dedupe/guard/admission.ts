import { setTimeout as sleep } from "node:timers/promises";
import type { Key } from "../identity/keys.js";
import { inProgress, unavailable } from "../rejections.js";
import { freeing, type Hold, isKept, type Records, type Store } from "../stores/store.js";
import type { Call } from "./call.js";
import { validMs } from "./lease.js";
import { newOwner } from "./owner.js";
import { labelAmong, storedAnswer } from "./verdict.js";
import type { Waiter, Waiting } from "./waiting.js";

/** How often one attempt asks again after a split vote, or a grant that came too late to use. */
const MAX_RETRIES = 6;
const RETRY_JITTER_MS = 10;
/** A waiter that wakes this far past its deadline was paused, and what it waited for may have expired since. */
const MAX_OVERDUE_MS = 1000;

function newHold({ site, keySet, fingerprint }: Call): Hold {
  return { keys: keySet, owner: newOwner(), fingerprint, leaseMs: site.settings.leaseMs };
}

/** All of them if none is known to run, as after a split vote. */
function runningKeys({ keys }: Call, records: Records): readonly Key[] {
  const running = keys.filter((_, index) => records[index]);
  return running.length > 0 ? running : keys;
}

/** Makes a grant that was passed on the call's own, unless the process has been paused past its lease since. */
function takeInheritance(waiter: Waiter): boolean {
  const { call, inherited } = waiter;
  waiter.inherited = undefined;
  if (!inherited) return false;
  call.begin();
  if (performance.now() - inherited.askedAt >= validMs(inherited.hold.leaseMs)) return false;
  call.grant = inherited;
  call.hold = inherited.hold;
  return true;
}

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
    const waiter = call.waitMs > 0 ? this.#waiting.newWaiter(call) : undefined;
    const records = await this.#attempt(call, waiter);
    if (!records) return undefined;
    const answer = storedAnswer(call, records, "store");
    if (answer !== undefined) return answer;
    if (!waiter) throw inProgress(call.site.rule, "store", labelAmong(runningKeys(call, records)));
    return this.#wait(waiter, records);
  }

  /** Refuses the calls that are still waiting. */
  close(): void {
    this.#closed = true;
    this.#waiting.wakeAll();
  }

  async #wait(waiter: Waiter, firstRecords: Records): Promise<string | undefined> {
    const { call } = waiter;
    const startedAt = performance.now();
    const leftMs = (): number => startedAt + call.waitMs - performance.now();
    let records: Records | undefined = firstRecords;
    let wakes: "nobody" | "next" | "all" = "next";
    try {
      while (leftMs() > 0 && !this.#closed && this.#join(waiter, records)) {
        // Those ahead may have left since it looked, without waking it.
        if (!waiter.onlyLooked || this.#promised(waiter).length > 0)
          await this.#waiting.sleep(waiter, leftMs());
        if (takeInheritance(waiter)) {
          wakes = "nobody";
          return undefined;
        }
        if (this.#closed || leftMs() < -MAX_OVERDUE_MS) break;
        call.begin();
        records = await this.#attempt(call, waiter);
        if (call.grant) wakes = "nobody";
        if (!records) return undefined;
        if (records.some(isKept)) wakes = "all";
        const answer = storedAnswer(call, records, "store");
        if (answer !== undefined) return answer;
      }
      if (this.#closed) throw unavailable("store");
      const inTheWay = records.some(Boolean) ? runningKeys(call, records) : this.#promised(waiter);
      throw inProgress(call.site.rule, "store", labelAmong(inTheWay));
    } finally {
      call.site.waitedMs = performance.now() - startedAt;
      this.#waiting.leave(waiter, wakes);
    }
  }

  /** The call's keys that earlier calls wait for. */
  #promised(waiter: Waiter): readonly Key[] {
    return waiter.call.keys.filter(({ digest }) => this.#waiting.isBehind(waiter, digest));
  }

  #join(waiter: Waiter, records: Records): boolean {
    const promised = this.#promised(waiter);
    const awaited = promised.length > 0 ? promised : runningKeys(waiter.call, records);
    const digests = awaited.map(({ digest }) => digest);
    return this.#waiting.join(waiter, digests);
  }

  /** The records in the call's way, or undefined if it may run: with its keys, or without the store. */
  async #attempt(call: Call, waiter: Waiter | undefined): Promise<Records | undefined> {
    const { site, keySet } = call;
    const { leaseMs } = site.settings;
    try {
      // A call that can wait must not overtake those that already do, so it only looks at its keys.
      if (waiter && this.#promised(waiter).length > 0) {
        const records = await this.#store.read(keySet);
        waiter.onlyLooked = true;
        if (records.some(isKept) || this.#promised(waiter).length > 0) return records;
      }
      if (waiter) waiter.onlyLooked = false;
      for (let retries = 0; ; retries++) {
        const hold = newHold(call);
        call.hold = hold;
        const askedAt = performance.now();
        const acquisition = await this.#store.acquire(hold, call.waitMs > 0);
        if (!acquisition.granted) {
          if (!acquisition.split || retries === MAX_RETRIES) return acquisition.records;
          await sleep(Math.random() * RETRY_JITTER_MS * (retries + 1));
        } else if (performance.now() - askedAt < validMs(leaseMs)) {
          call.grant = { hold, askedAt };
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
      // So that its success is kept, should the store be back by then.
      call.hold ??= newHold(call);
      return undefined;
    }
  }
}
