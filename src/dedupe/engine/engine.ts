import { KeyMaker } from "../identity/keys.js";
import { databaseOf } from "../ledger/ledger.js";
import { isHeldByAttempt, SharedReads } from "../ledger/protocol/keys.js";
import type { LedgerContext } from "../ledger/protocol/once.js";
import { isThenable } from "../promises.js";
import { isRejection, unavailable } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { freeing, type Hold, type Retention } from "../stores/store.js";
import { Admission, type Decision, run } from "./admission.js";
import type { Call, Ending } from "./call.js";
import { observationOf, reject } from "./decision.js";
import { Lock } from "./lock.js";
import { Running } from "./running.js";
import { Settler } from "./settler.js";
import { WaitQueues } from "./wait-queues.js";

/** What the store should do with each key of a call that has ended. */
function retentionsOf({ call, session, keepsOnFailure }: Running, ending: Ending): Retention[] {
  const { keys, keySet, canReplay } = call.identity;
  const keysAfter = session?.keysAfter ?? "asUsual";
  if (keysAfter === "free" || !(ending.kind === "succeeded" || keepsOnFailure)) return freeing(keySet);
  const text = ending.kind === "succeeded" && canReplay ? call.store(ending.result) : undefined;
  const inLedger = keysAfter === "inLedger";
  return keys.map(({ ttlMs, holdsResult }) => ({ ttlMs, result: holdsResult ? text : undefined, inLedger }));
}

/** Takes each call to a guarded field from its arguments to its answer. */
export class Engine {
  readonly #settings: Settings;
  readonly #makers = new WeakMap<Rule, KeyMaker>();
  readonly #ledgerContext: LedgerContext;
  readonly #ledgerReads: SharedReads | undefined;
  readonly #queues: WaitQueues;
  readonly #admission: Admission;
  readonly #settler: Settler;
  #calls = 0;
  /** Set by `close`. */
  #onIdle: (() => void) | undefined;

  constructor(settings: Settings, keysOf: LedgerContext["keysOf"]) {
    const database = databaseOf(settings.ledger);
    this.#settings = settings;
    this.#ledgerContext = { keysOf, emptyCommits: new Map() };
    this.#ledgerReads = database && new SharedReads(database);
    this.#queues = new WaitQueues(settings.store);
    this.#admission = new Admission(this.#queues, this.#ledgerReads);
    this.#settler = new Settler(settings.store);
  }

  async answer(call: Call): Promise<unknown> {
    const closed = this.#onIdle !== undefined;
    this.#calls++;
    try {
      // 1. Authorise and identify the call. A resumed one has the keys of its attempt.
      if (this.#settings.authorize) await call.authorize();
      if (!call.resumes) call.chooseMode();
      if (closed && call.mode === "enforce") throw unavailable("store");
      try {
        let tenantId = call.tenantId();
        if (isThenable(tenantId)) tenantId = await tenantId;
        let callerId = call.callerId();
        if (isThenable(callerId)) callerId = await callerId;
        if (!call.resumes) call.identify(this.#makerOf(call.rule), callerId, tenantId);
      } catch (error) {
        call.waive(error);
      }
      call.begin();

      // 2. Decide.
      let decision: Decision;
      if (call.mode === "off" || call.resumes) decision = run(new Lock(call));
      else decision = closed ? reject(unavailable("store")) : await this.#admission.decide(call);

      // 3. Act on the decision, or only report it.
      if (decision.kind === "run") return await this.#run(call, decision.lock);
      if (decision.kind === "wait" || call.mode === "observe") {
        call.observe(observationOf(decision));
        return await this.#run(call, new Lock(call));
      }
      if (decision.kind === "reject") throw decision.rejection;
      const result = call.adopt(await call.restore(decision.text));
      call.end({ type: "replayed", source: "store" });
      return result;
    } catch (error) {
      if (!isRejection(error)) {
        call.end({ type: "failed" });
        throw error;
      }
      call.end({ type: "rejected", code: error.code, key: error.key, source: error.layer });
      const value = await call.answerTo(error);
      if (value === undefined) throw error;
      return value;
    } finally {
      if (--this.#calls === 0) this.#onIdle?.();
    }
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

  #makerOf(rule: Rule): KeyMaker {
    let maker = this.#makers.get(rule);
    if (!maker) {
      maker = new KeyMaker(rule, this.#settings);
      this.#makers.set(rule, maker);
    }
    return maker;
  }

  async #run(call: Call, lock: Lock): Promise<unknown> {
    const startedAt = performance.now();
    const running = new Running(call, lock, this.#ledgerContext);
    lock.start(startedAt);
    let ending = await call.resolve(running);
    running.ended = true;
    if (running.session) ending = await running.session.finish(ending);
    if (running.keepsOnFailure && ending.kind !== "succeeded" && lock.hold)
      await this.#yieldToAttempt(running);
    lock.stop();
    call.heldMs = performance.now() - startedAt;
    // Awaited, so that a client that has its answer finds the keys already kept or free.
    if (lock.hold) await this.#settle(running, lock.hold, ending);

    if (ending.kind === "threw") throw ending.error;
    call.end(ending.kind === "replayed" ? { type: "replayed", source: "ledger" } : { type: ending.kind });
    return running.session?.replayed ? call.adopt(ending.result) : ending.result;
  }

  /** Takes `keep()` back if an earlier try's attempt is open: kept keys would turn away the retry that can finish it. */
  async #yieldToAttempt(running: Running): Promise<void> {
    const { tenant, identity } = running.call;
    if (!identity.canReplay || (running.session?.keysAfter ?? "asUsual") !== "asUsual") return;
    const rows = await this.#ledgerReads?.read(tenant, identity.keySet.digests);
    if (rows?.some(isHeldByAttempt)) running.keepsOnFailure = false;
  }

  /** Keeps or frees the keys, and hands them on to a waiter if there is one. */
  #settle(running: Running, hold: Hold, ending: Ending): Promise<void> | undefined {
    const { call, lock } = running;
    const retentions = retentionsOf(running, ending);
    if (retentions.every(({ ttlMs }) => ttlMs === 0) && this.#queues.passLease(call, lock)) return undefined;
    const settled = this.#settler.settle(call, lock, hold, retentions);
    this.#queues.wakeBehindRelease(call, lock, settled);
    return settled;
  }
}
