import { type GraphQLResolveInfo, responsePathAsArray } from "graphql";
import type { Incident, Outcome, Timings, Warning } from "../events.js";
import type { KeyMaker } from "../identity/keys.js";
import { type Arguments, assertOnlyUseInOperation, callerText, sentKeyOf } from "../identity/request.js";
import { callerRequired } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { Identity } from "./identity.js";

const DEFAULT_WAIT_MS = 5000;

/** One call to a guarded field: what it was given, who it is, how old it is, and its events. */
export class Call {
  #identity: Identity | undefined;
  #beganAt = 0;
  #beganAtWall = 0;
  #waitedMs = 0;
  #heldMs = 0;
  #warned: Set<Warning["code"]> | undefined;

  constructor(
    readonly settings: Settings,
    readonly rule: Rule,
    readonly args: Arguments,
    readonly context: unknown,
    readonly info: GraphQLResolveInfo,
  ) {}

  /** Makes the call's keys. Throws the rejection of a call that lacks a caller or a tenant, or has bad input. */
  identify(maker: KeyMaker, callerId: unknown, tenantId: unknown): void {
    const { settings, rule, args, context, info } = this;
    const caller = callerText(callerId);
    if (rule.needsCaller && caller === undefined) throw callerRequired(rule, "caller");
    const tenant = callerText(tenantId, "tenant");
    if (tenant === undefined && tenantId !== null) throw callerRequired(rule, "tenant");
    const sentKey = sentKeyOf(rule, args, () => {
      const key = settings.idempotencyKey?.(context);
      if (key != null) assertOnlyUseInOperation(rule, info);
      return key;
    });
    this.#identity = new Identity(rule, maker, { args, caller, tenant, sentKey }, settings.idempotencyTtlMs);
    this.begin();
  }

  /** Known once `identify` has returned. */
  get identity(): Identity {
    return this.#identity as Identity;
  }

  get waitMs(): number {
    return this.rule.waitMs ?? (this.identity.canReplay ? DEFAULT_WAIT_MS : 0);
  }

  /** Aborts when the client has gone. graphql 17 and Yoga's executor each have their own name for it. */
  get requestSignal(): AbortSignal | undefined {
    const info = this.info as { getAbortSignal?(): AbortSignal | undefined; signal?: AbortSignal };
    return info.getAbortSignal?.() ?? info.signal;
  }

  /** Marks the moment as of which the ledger judges the call: its arrival, or the end of a wait. */
  begin(): void {
    this.#beganAt = performance.now();
    this.#beganAtWall = Date.now();
  }

  /**
   * The time since `begin`, by whichever clock says more: the wall clock can be set back, and the
   * monotonic one stands still in a suspended machine.
   */
  ageMs(): number {
    return Math.max(performance.now() - this.#beganAt, Date.now() - this.#beganAtWall);
  }

  recordWait(ms: number): void {
    this.#waitedMs = ms;
  }

  recordRun(ms: number): void {
    this.#heldMs = ms;
  }

  report(event: Incident | Warning | (Outcome & Timings)): void {
    const { rule, context, info } = this;
    this.settings.emit({ field: rule.field, context, path: responsePathAsArray(info.path), ...event });
  }

  /** Reports how the call ended. */
  end(outcome: Outcome): void {
    if (this.settings.hasListener)
      this.report({ waitedMs: this.#waitedMs, heldMs: this.#heldMs, ...outcome });
  }

  /** Gives each code once in a call: a result that cannot be stored, say, troubles both the ledger and the store. */
  warn(code: Warning["code"], message: string): void {
    this.#warned ??= new Set();
    if (!this.#warned.has(code)) this.report({ type: "warning", code, message });
    this.#warned.add(code);
  }
}
