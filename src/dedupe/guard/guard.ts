import type { GraphQLResolveInfo } from "graphql";
import { attach } from "../call/attached.js";
import { Call } from "../call/call.js";
import { isThenable } from "../call/promises.js";
import { type Resolution, resolveFully } from "../call/resolve.js";
import { echoed, restored } from "../call/results.js";
import { KeyMaker } from "../identity/keys.js";
import type { KeysOf } from "../ledger/protocol/once.js";
import { isRejection, type Rejection, unavailable } from "../rejections.js";
import type { Resolver } from "../schema/marks.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { Admission } from "./admission.js";
import type { Permit } from "./permit.js";
import { RunningCall } from "./running-call.js";
import { Settler } from "./settler.js";
import { WaitQueues } from "./wait-queues.js";

/** Whoever returns false means to refuse, and must not be taken to allow. */
function assertAuthorized(answer: unknown): void {
  if (answer === false)
    throw new TypeError("The authorize option returned false. It must throw to refuse a call.");
}

async function answerRejection(call: Call, error: Rejection): Promise<unknown> {
  call.end({ type: "rejected", code: error.code, key: error.key, source: error.layer });
  const value = await call.settings.onReject?.(error, call.info);
  if (value === undefined) throw error;
  return value;
}

/** Takes each call to a guarded field from its arguments to its answer. */
export class Guard {
  readonly #settings: Settings;
  readonly #keysOf: KeysOf;
  readonly #makers = new WeakMap<Rule, KeyMaker>();
  readonly #queues: WaitQueues;
  readonly #admission: Admission;
  readonly #settler: Settler;
  #calls = 0;
  /** Set by `close`. */
  #onIdle: (() => void) | undefined;

  constructor(settings: Settings, keysOf: KeysOf) {
    this.#settings = settings;
    this.#keysOf = keysOf;
    this.#queues = new WaitQueues(settings.store);
    this.#admission = new Admission(this.#queues);
    this.#settler = new Settler(settings.store);
  }

  wrap(rule: Rule, resolve: Resolver): Resolver {
    return (source, args, context, info) => this.run(rule, resolve, source, args, context, info);
  }

  /** One call, in three phases: authorise and identify it, take its keys or get an answer, and run the resolver. */
  async run(
    rule: Rule,
    resolve: Resolver,
    source: unknown,
    args: Record<string, unknown>,
    context: unknown,
    info: GraphQLResolveInfo,
  ): Promise<unknown> {
    const call = new Call(this.#settings, rule, args, context, info);
    this.#calls++;
    try {
      const { authorize, caller, tenant } = this.#settings;
      const closed = this.#onIdle !== undefined;
      if (authorize) assertAuthorized(await authorize(context, info));
      if (closed) throw unavailable("store");
      const tenantId = tenant ? await tenant(context, info) : null;
      const callerId = rule.needsCaller ? caller?.(context, info) : undefined;
      call.identify(this.#makerOf(rule), isThenable(callerId) ? await callerId : callerId, tenantId);

      const admitted = await this.#admission.admit(call);
      if (typeof admitted !== "string")
        return await this.#resolve(call, admitted, () => resolve(source, args, context, info));

      const result = echoed(await restored(admitted, call), rule, args);
      call.end({ type: "replayed", source: "store" });
      return result;
    } catch (error) {
      if (isRejection(error)) return await answerRejection(call, error);
      call.end({ type: "failed" });
      throw error;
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

  async #resolve(call: Call, permit: Permit, resolve: () => unknown): Promise<unknown> {
    const startedAt = performance.now();
    const running = new RunningCall(call, permit, this.#keysOf);
    attach(call.info, running);
    let resolution: Resolution | undefined;
    try {
      const resolved = await resolveFully(call, resolve);
      if (isRejection(resolved.result)) throw resolved.result;
      if (!resolved.failed) running.ledger.assertNotRolledBack();
      resolution =
        !resolved.failed && running.ledger.mustEndAttempt
          ? { ...resolved, result: await running.ledger.endAttempt(resolved.result) }
          : resolved;
    } catch (error) {
      throw running.ledger.forClient(error);
    } finally {
      running.ledger.close();
      if (running.mayBlockAttempt && resolution?.failed !== false) await running.yieldToAttempt();
      running.lease.stop();
      call.recordRun(performance.now() - startedAt);
      // Awaited, so that a client that has its answer finds the keys already kept or free.
      await this.#settle(running, permit, resolution);
    }
    const { result, failed } = resolution;
    const { replayed } = running.ledger;
    if (replayed && !failed) call.end({ type: "replayed", source: "ledger" });
    else call.end({ type: failed ? "failed" : "succeeded" });
    return replayed ? echoed(result, call.rule, call.args) : result;
  }

  /** Keeps or frees the keys, and hands them on to a waiter if there is one. */
  #settle(
    running: RunningCall,
    permit: Permit,
    resolution: Resolution | undefined,
  ): Promise<void> | undefined {
    const { call, lease } = running;
    const retentions = running.retentions(resolution);
    const frees = retentions.every(({ ttlMs }) => ttlMs === 0);
    if (frees && this.#queues.passGrant(call, permit)) return undefined;
    const settled = this.#settler.settle(call, permit, lease, retentions);
    if (settled) this.#queues.wakeBehindRelease(call, permit, settled);
    return settled;
  }
}
