import type { Incident, Observation, Outcome, Timings, Warning } from "../events.js";
import { type Identity, identityOf, type KeyMaker, NO_KEYS } from "../identity/keys.js";
import { type Arguments, callerText, sentKeyOf } from "../identity/request.js";
import { synchronous } from "../promises.js";
import { callerRequired, isRejection, keyRequired } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import { isMode, type Settings } from "../settings.js";
import type { Mode } from "../types.js";

const DEFAULT_WAIT_MS = 5000;

/** How a resolver ended. "failed" is a returned value which means that nothing was written. */
export type Ending =
  | { readonly kind: "succeeded" | "failed" | "replayed"; readonly result: unknown }
  | { readonly kind: "threw"; readonly error: unknown };

/** The attempt that a call of `dedupe.resume` is one more try of. */
export interface Resumed {
  readonly attemptId: string;
  /** The names of the finished steps, whose values its work is given. */
  readonly seenSteps: readonly string[];
}

/**
 * One call to a guarded field, as the engine sees it: who it is, how old it is, and its events. The abstract
 * members are all that the engine asks of GraphQL, and the folder graphql/ provides them.
 */
export abstract class Call {
  mode: Mode = "enforce";
  identity: Identity = NO_KEYS;
  /** Null if the call's keys are shared by all tenants, and undefined while that is unknown. */
  tenant: string | null | undefined;
  /** Why the call could not be identified, if its mode let it run all the same. Its first step throws this. */
  waived: { readonly error: unknown } | undefined;
  resumes: Resumed | undefined;
  waitedMs = 0;
  heldMs = 0;
  #beganAt = 0;
  #beganAtWall = 0;
  #observed = false;
  #warned: Set<Warning["code"]> | undefined;

  constructor(
    readonly settings: Settings,
    readonly rule: Rule,
    readonly args: Arguments,
    readonly context: unknown,
  ) {}

  /** Rejects if the caller may not call the field. */
  abstract authorize(): Promise<void> | undefined;
  /** May return a promise. */
  abstract tenantId(): unknown;
  /** May return a promise. */
  abstract callerId(): unknown;
  /** The client's idempotency key, if it sent one beside the arguments. */
  abstract keyBesideArguments(): unknown;
  /** The field's place in the response. */
  abstract path(): (string | number)[];
  /** Aborts when the client has gone. */
  abstract requestSignal(): AbortSignal | undefined;
  /** Runs the resolver to its end, and never rejects. `claimOf` and `ledger.once` must be able to find `running`. */
  abstract resolve(running: object): Promise<Ending>;
  abstract isFailure(result: unknown): boolean;
  /** The text from which `restore` makes an equal result. If there is none, warns and returns undefined. */
  abstract store(result: unknown): string | undefined;
  abstract canRestore(text: string): boolean;
  /** May return a promise. */
  abstract restore(text: string): unknown;
  /** Makes a replayed result this call's own. */
  abstract adopt(result: unknown): unknown;
  /** What to return in place of a rejection. Undefined lets it stand. May return a promise. */
  abstract answerTo(rejection: Error): unknown;

  chooseMode(): void {
    const { mode = "enforce" } = this.settings;
    try {
      const chosen =
        typeof mode === "function" ? synchronous(mode(this.rule.field, this.context), "It") : mode;
      if (!isMode(chosen)) throw new TypeError('It must return "enforce", "observe" or "off".');
      this.mode = chosen;
    } catch (error) {
      this.warn(
        "HOOK_FAILED",
        `mode failed on ${this.rule.field}, so the call is enforced: ${String(error)}`,
      );
    }
  }

  /** Makes the call's keys. Throws the rejection of a call that lacks a caller, a tenant or a key, or has bad input. */
  identify(maker: KeyMaker, callerId: unknown, tenantId: unknown): void {
    const { settings, rule, args } = this;
    const caller = callerText(callerId);
    const tenant = callerText(tenantId, "tenant");
    this.tenant = tenantId === null ? null : tenant;
    const lacks = rule.needsCaller && caller === undefined ? "caller" : this.tenant === undefined && "tenant";
    if (lacks && !rule.wildcard) throw callerRequired(rule, lacks);
    const sentKey = sentKeyOf(rule, args, () => this.keyBesideArguments());
    if (sentKey === undefined && rule.idempotency === "REQUIRED") throw keyRequired(rule);
    if (this.passesAsGuest() && caller === undefined && sentKey === undefined) this.mode = "off";
    if (lacks) throw callerRequired(rule, lacks);
    this.identity = identityOf(rule, maker, { args, caller, tenant, sentKey }, settings.idempotencyTtlMs);
  }

  /** A wildcard also covers the fields that guests call, such as logging in, and lets those calls pass. */
  protected passesAsGuest(): boolean {
    return this.rule.wildcard && this.settings.caller !== undefined;
  }

  /** Lets a call that could not be identified run without keys, unless it is enforced. */
  waive(error: unknown): void {
    if (this.mode === "enforce") throw error;
    if (this.mode === "observe") {
      this.observe({ would: "reject", code: isRejection(error) ? error.code : undefined });
      if (!isRejection(error))
        this.warn("HOOK_FAILED", `A call to ${this.rule.field} would fail if enforced: ${String(error)}`);
    }
    this.mode = "off";
    this.waived = { error };
  }

  get waitMs(): number {
    return this.rule.waitMs ?? (this.identity.canReplay ? DEFAULT_WAIT_MS : 0);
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

  report(event: Incident | Warning | (Outcome & Timings)): void {
    this.settings.emit({ field: this.rule.field, context: this.context, path: this.path(), ...event });
  }

  /** Reports how the call ended. */
  end(outcome: Outcome): void {
    if (this.settings.hasListener) this.report({ waitedMs: this.waitedMs, heldMs: this.heldMs, ...outcome });
  }

  /** Reports what "enforce" would have done. A duplicate that both layers notice counts once. */
  observe(observation: Observation): void {
    if (!this.#observed) this.report({ type: "observed", ...observation });
    this.#observed = true;
  }

  /** Gives each code once in a call: a result that cannot be stored, say, troubles both the ledger and the store. */
  warn(code: Warning["code"], message: string): void {
    this.#warned ??= new Set();
    if (!this.#warned.has(code)) this.report({ type: "warning", code, message });
    this.#warned.add(code);
  }
}
