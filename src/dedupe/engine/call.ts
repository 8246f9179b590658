import type { Warning } from "../events.js";
import { type Identity, NO_KEYS } from "../identity/keys.js";
import type { Arguments } from "../identity/request.js";
import type { Rejection } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { Mode } from "../types.js";

const DEFAULT_WAIT_MS = 5000;
const MAX_AGE_AFTER_WAIT_MS = 30_000;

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

/** Whose call it is, as the user's hooks or options gave it. */
export interface Requester {
  readonly tenant: unknown;
  readonly caller: unknown;
  /** Whether the lack of a caller means a guest, rather than a mistake. */
  readonly mayBeGuest: boolean;
  /** The client's idempotency key, if it sent one beside the arguments. */
  idempotencyKey(): unknown;
}

/** All that the engine asks of the code that made a call: a GraphQL resolver, `run` or `resume`. */
export interface Front<Own extends Call = Call> {
  /** Rejects if the caller may not call the field. */
  authorize(call: Own): Promise<void> | undefined;
  requester(call: Own): Requester | Promise<Requester>;
  /** The field's place in the response. */
  path(call: Own): (string | number)[];
  /** Aborts when the client has gone. */
  signal(call: Own): AbortSignal | undefined;
  /** Runs the resolver to its end, and never rejects. `claimOf` and `ledger.once` must be able to find `running`. */
  resolve(call: Own, running: object): Promise<Ending>;
  isFailure(call: Own, result: unknown): boolean;
  /** The text that a record keeps of a result. If there is none, warns and returns undefined. */
  store(call: Own, result: unknown): string | undefined;
  /** A function, perhaps async, that makes the result again. Undefined if the text cannot answer this call. */
  restorer(call: Own, text: string): (() => unknown) | undefined;
  /** Makes a replayed result this call's own. */
  adopt(call: Own, result: unknown): unknown;
  /** What to return in place of a rejection. Undefined lets it stand. May return a promise. */
  answerTo(call: Own, rejection: Rejection): unknown;
}

/** One call to a guarded field. It is plain data, so any copy of this library can work on it. */
export interface Call {
  readonly front: Front;
  readonly settings: Settings;
  readonly rule: Rule;
  readonly args: Arguments;
  readonly context: unknown;
  mode: Mode;
  identity: Identity;
  /** Null if the call's keys are shared by all tenants, and undefined while that is unknown. */
  tenant: string | null | undefined;
  /** Why the call could not be identified, if its mode let it run all the same. Its first step throws this. */
  skippedRejection: { readonly error: unknown } | undefined;
  /** Whether it is a guest's, which a wildcard never enforces. */
  isGuest: boolean;
  resumes: Resumed | undefined;
  /** When it reached the guard, as of which the ledger judges it, on the monotonic clock and on the wall clock. */
  beganAt: number;
  beganAtWall: number;
  waitedMs: number;
  heldMs: number;
  /** Counted only if it is not enforced. */
  storeWaitMs: number;
  /** The warnings that it has given, and whether it was observed. */
  reported: Set<Warning["code"] | "observed"> | undefined;
}

export function newCall(
  front: Front,
  settings: Settings,
  rule: Rule,
  args: Arguments,
  context: unknown,
): Call {
  return {
    front,
    settings,
    rule,
    args,
    context,
    mode: "enforce",
    identity: NO_KEYS,
    tenant: undefined,
    skippedRejection: undefined,
    isGuest: false,
    resumes: undefined,
    beganAt: performance.now(),
    beganAtWall: Date.now(),
    waitedMs: 0,
    heldMs: 0,
    storeWaitMs: 0,
    reported: undefined,
  };
}

export function waitMsOf({ rule, identity }: Call): number {
  return rule.waitMs ?? (identity.canReplay ? DEFAULT_WAIT_MS : 0);
}

/** A long wait must not use up the ledger's grace, so the call then counts as having begun later. */
export function limitAgeAfterWait(call: Call): void {
  call.beganAt = Math.max(call.beganAt, performance.now() - MAX_AGE_AFTER_WAIT_MS);
  call.beganAtWall = Math.max(call.beganAtWall, Date.now() - MAX_AGE_AFTER_WAIT_MS);
}

/**
 * The time since the call began, by whichever clock says more: the wall clock can be set back, and the
 * monotonic one stands still in a suspended machine.
 */
export function ageMsOf({ beganAt, beganAtWall }: Call): number {
  return Math.max(performance.now() - beganAt, Date.now() - beganAtWall);
}
