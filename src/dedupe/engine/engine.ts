import { isRejection, unavailable } from "../rejections.js";
import type { Settings } from "../settings.js";
import { Admission, type Decision } from "./admission.js";
import type { Call, Ending } from "./call.js";
import type { DatabaseGuard } from "./database-guard.js";
import { observationOf, reject, type Wait } from "./decision.js";
import { chooseMode, identify, skipRejection } from "./identify.js";
import { Lock } from "./lock.js";
import { observe, reportOutcome } from "./reporting.js";
import { retentionsOf } from "./retentions.js";
import { Running } from "./running.js";
import { Settler } from "./settler.js";
import { waitForStore } from "./store-wait.js";
import { WaitQueues } from "./wait-queues.js";

/** Takes each call to a guarded field from its arguments to its answer. */
export class Engine {
  readonly #settings: Settings;
  readonly #guard: DatabaseGuard | undefined;
  readonly #queues: WaitQueues;
  readonly #admission: Admission;
  readonly #settler: Settler;
  #calls = 0;
  /** Set by `close`. */
  #onIdle: (() => void) | undefined;

  constructor(settings: Settings, guard: DatabaseGuard | undefined) {
    this.#settings = settings;
    this.#guard = guard;
    this.#queues = new WaitQueues(settings.store);
    this.#admission = new Admission(this.#queues, guard);
    this.#settler = new Settler(settings.store);
  }

  async answer(call: Call): Promise<unknown> {
    const { front } = call;
    const closed = this.#onIdle !== undefined;
    this.#calls++;
    try {
      // 1. Authorise and identify the call. A resumed one has the keys of its attempt.
      if (this.#settings.authorize) await front.authorize(call);
      if (!call.resumes) chooseMode(call);
      if (closed && call.mode === "enforce") throw unavailable("store");
      try {
        const requester = front.requester(call);
        if (!call.resumes) identify(call, requester instanceof Promise ? await requester : requester);
      } catch (error) {
        skipRejection(call, error);
      }

      // 2. Decide.
      if (call.mode === "off" || call.resumes) return await this.#run(call, new Lock(call));
      const deciding = closed ? Promise.resolve(reject(unavailable("store"))) : this.#admission.decide(call);

      // 3. Act on the decision, or only report it.
      if (call.mode === "observe") return await this.#observe(call, deciding);
      const decision = (await deciding) as Exclude<Decision, Wait>;
      if (decision.kind === "run") return await this.#run(call, decision.lock);
      if (decision.kind === "reject") throw decision.rejection;
      const result = front.adopt(call, await decision.restore());
      reportOutcome(call, { type: "replayed", source: "store" });
      return result;
    } catch (error) {
      if (!isRejection(error)) {
        reportOutcome(call, { type: "failed" });
        throw error;
      }
      reportOutcome(call, { type: "rejected", code: error.code, key: error.key, source: error.layer });
      // The client must see this very code, to tell a new click from a retry.
      const value = error.code === "EARLIER_CALL_FAILED" ? undefined : await front.answerTo(call, error);
      if (value === undefined) throw error;
      return value;
    } finally {
      this.#leave();
    }
  }

  /** Refuses new calls, and waits up to `patienceMs` for those under way. */
  async close(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.#settings.patienceMs);
      this.#onIdle = () => resolve(clearTimeout(timer));
      if (this.#calls === 0) this.#onIdle();
    });
    this.#admission.close();
    await this.#settler.close();
  }

  #leave(): void {
    if (--this.#calls === 0) this.#onIdle?.();
  }

  /** Runs the call whatever the decision is, and without it if that takes long. */
  async #observe(call: Call, deciding: Promise<Decision>): Promise<unknown> {
    const lock = new Lock(call);
    const decided = deciding.then((decision) =>
      decision.kind === "run" ? lock.takeOver(decision.lock) : observe(call, observationOf(decision)),
    );
    await waitForStore(call, decided);
    return this.#run(call, lock, decided);
  }

  async #run(call: Call, lock: Lock, decided?: Promise<void>): Promise<unknown> {
    const startedAt = performance.now();
    const running = new Running(call, lock, this.#guard);
    lock.start(startedAt);
    let ending = await call.front.resolve(call, running);
    running.ended = true;
    if (running.session) ending = await running.session.finish(ending);
    call.heldMs = performance.now() - startedAt;
    // Awaited, so that a client that has its answer finds the keys already kept or free.
    if (decided) {
      // `close` waits for the settling, even if the call does not.
      this.#calls++;
      const settled = this.#settle(running, ending, decided).finally(() => this.#leave());
      await waitForStore(call, settled);
    } else await this.#settle(running, ending);

    if (ending.kind === "threw") throw ending.error;
    reportOutcome(
      call,
      ending.kind === "replayed" ? { type: "replayed", source: "ledger" } : { type: ending.kind },
    );
    return running.session?.replayed ? call.front.adopt(call, ending.result) : ending.result;
  }

  /** Keeps or frees the keys, and hands them on to a waiter if there is one. */
  async #settle(running: Running, ending: Ending, decided?: Promise<void>): Promise<void> {
    const { call, lock } = running;
    // An observed call's grant may come after its answer, when the app has changed the result.
    const retentions = lock.hold || decided ? await retentionsOf(running, ending) : [];
    if (decided) await decided;
    const { hold } = lock;
    lock.stop();
    if (!hold || (retentions.every(({ ttlMs }) => ttlMs === 0) && this.#queues.passLease(call, lock))) return;
    const settled = this.#settler.settle(call, lock, hold, retentions);
    this.#queues.wakeBehindRelease(call, lock, settled);
    await settled;
  }
}
