import { KeyMaker } from "../identity/keys.js";
import type { Arguments } from "../identity/request.js";
import { Rejection, unavailable } from "../rejections.js";
import type { Resolver } from "../schema/apply.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { freeing, type Retention } from "../stores/store.js";
import { Admission } from "./admission.js";
import { Call } from "./call.js";
import { attach } from "./claim.js";
import { Lease } from "./lease.js";
import { isThenable, itemsSettled, withRejectionsHandled } from "./promises.js";
import { echoed, restored } from "./results.js";
import { Settler } from "./settler.js";
import { Site } from "./site.js";
import { Waiting } from "./waiting.js";

function retentionsOf(call: Call, failed: boolean, result: unknown): Retention[] {
  // The ledger's rows speak for the first call, whose window this one must not extend.
  if (call.ledger === "refused" || call.ledger === "replayed") return freeing(call.keySet);
  if (!failed) return call.retentionsFor(result);
  return call.keepsOnFailure ? call.retentions() : freeing(call.keySet);
}

function lostWrite({ field }: Rule): Error {
  return new Error(
    `isFailure called the value of ledger.once a failure, so its writes were rolled back, yet ${field} returned a success. isFailure must judge the callback's value and the resolver's alike.`,
  );
}

async function answerRejection(site: Site, error: Rejection): Promise<unknown> {
  site.end({ type: "rejected", code: error.code, key: error.key, source: error.layer });
  const value = await site.settings.onReject?.(error, site.info);
  if (value === undefined) throw error;
  return value;
}

/** Takes each call to a guarded field from its arguments to its answer. */
export class Guard {
  readonly #settings: Settings;
  readonly #waiting: Waiting;
  readonly #admission: Admission;
  readonly #settler: Settler;
  #calls = 0;
  /** Set by `close`. */
  #onIdle: (() => void) | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#waiting = new Waiting(settings.store);
    this.#admission = new Admission(settings.store, this.#waiting);
    this.#settler = new Settler(settings.store);
  }

  wrap(rule: Rule, resolve: Resolver): Resolver {
    const maker = new KeyMaker(rule, this.#settings);
    return (source, args, context, info) =>
      this.#answer(new Site(this.#settings, rule, context, info), maker, args, () =>
        resolve(source, args, context, info),
      );
  }

  /** Refuses new calls, and waits up to `maxRunMs` for those under way. */
  async close(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.#settings.maxRunMs);
      this.#onIdle = () => resolve(clearTimeout(timer));
      if (this.#calls === 0) this.#onIdle();
    });
    this.#admission.close();
    await this.#settler.close();
  }

  async #answer(site: Site, maker: KeyMaker, args: Arguments, resolve: () => unknown): Promise<unknown> {
    this.#calls++;
    try {
      if (this.#onIdle) throw unavailable("store");
      const caller = site.rule.needsCaller ? this.#settings.caller?.(site.context) : undefined;
      const call = new Call(site, maker, args, isThenable(caller) ? await caller : caller);
      const stored = await this.#admission.admit(call);
      if (stored === undefined) return await this.#run(call, args, resolve);
      const result = echoed(await restored(stored, site), site.rule, args);
      site.end({ type: "replayed", source: "store" });
      return result;
    } catch (error) {
      if (error instanceof Rejection) return await answerRejection(site, error);
      site.end({ type: "failed" });
      throw error;
    } finally {
      if (--this.#calls === 0) this.#onIdle?.();
    }
  }

  async #run(call: Call, args: Arguments, resolve: () => unknown): Promise<unknown> {
    const { site } = call;
    const startedAt = performance.now();
    call.lease = new Lease(site, call.grant);
    attach(call);
    let result: unknown;
    let failed = true;
    try {
      result = withRejectionsHandled(await resolve());
      if (Array.isArray(result) && result.some(isThenable)) result = await itemsSettled(result);
      if (result instanceof Rejection) throw result;
      const isFailure = site.isFailure(result);
      if (!isFailure && call.ledger === "disowned") throw lostWrite(site.rule);
      failed = isFailure;
    } finally {
      call.lease.stop();
      site.heldMs = performance.now() - startedAt;
      // Awaited, so that a client that has its answer finds the keys already kept or free.
      await this.#letGo(call, retentionsOf(call, failed, result));
    }
    const replayed = call.ledger === "replayed";
    if (replayed && !failed) site.end({ type: "replayed", source: "ledger" });
    else site.end({ type: failed ? "failed" : "succeeded" });
    return replayed ? echoed(result, site.rule, args) : result;
  }

  #letGo(call: Call, retentions: readonly Retention[]): Promise<void> | undefined {
    const frees = retentions.every(({ ttlMs }) => ttlMs === 0);
    if (frees && this.#waiting.passOn(call)) return undefined;
    const settled = this.#settler.settle(call, retentions);
    if (settled) this.#waiting.handOver(call, settled);
    return settled;
  }
}
