export type RejectionCode =
  | "DUPLICATE"
  | "DUPLICATE_IN_PROGRESS"
  | "IDEMPOTENCY_KEY_MISMATCH"
  | "IDEMPOTENCY_KEY_REQUIRED"
  | "EARLIER_CALL_FAILED"
  | "ATTEMPT_UNFINISHED"
  | "ATTEMPT_UNDONE"
  | "DEDUPE_UNAVAILABLE"
  | "CALLER_REQUIRED"
  | "BAD_USER_INPUT";

/** Which layer refused a call. */
export type RejectionSource = "input" | "store" | "ledger" | "resolver";

/** Which call an event is about. */
export interface CallSite<Context> {
  /** The guarded field, as "Mutation.createUser". */
  readonly field: string;
  readonly context: Context;
  /** The field's place in the response. */
  readonly path: readonly (string | number)[];
}

export interface Timings {
  /** Time spent queued behind a running holder. */
  readonly waitedMs: number;
  /** Time the resolver ran; 0 if it did not. */
  readonly heldMs: number;
}

/** How a call ended. Every call has exactly one. */
export type Outcome =
  | { readonly type: "succeeded" }
  | { readonly type: "failed" }
  | { readonly type: "replayed"; readonly source: "store" | "ledger" }
  | {
      readonly type: "rejected";
      readonly code: RejectionCode;
      readonly key?: readonly string[] | undefined;
      readonly source: RejectionSource;
    };

/** Under the mode "observe": what "enforce" would have done with a call that ran all the same. */
export interface Observation {
  readonly would: "reject" | "replay" | "wait";
  /** The rejection that the call would have got. */
  readonly code?: RejectionCode | undefined;
  /** Set for a guest under a wildcard, whose call "enforce" would still let run. */
  readonly guest?: true;
  readonly key?: readonly string[] | undefined;
}

/** What may happen to a call on its way to an outcome. */
export type Incident =
  | { readonly type: "proceeded"; readonly error: unknown }
  | ({ readonly type: "observed" } & Observation)
  | { readonly type: "leaseLost"; readonly reason: "expired" | "gone" | "maxRunMs" }
  | {
      readonly type: "storeError";
      /** "ledger" means that the database failed, and the others the store. */
      readonly operation: "acquire" | "renew" | "keep" | "release" | "ledger";
      readonly error: unknown;
    };

export interface Warning {
  readonly type: "warning";
  readonly code:
    | "AUTHORIZE_NOT_SET"
    | "PASSWORD_IN_KEY"
    | "NOT_APPLIED"
    | "ERRORS_AS_DATA"
    | "GROUP_SHARES_NO_KEY"
    | "IDEMPOTENCY_KEY_IGNORED"
    | "NO_RULES"
    | "WILDCARD_SKIPS_FIELD"
    | "FIELD_NOT_GUARDED"
    | "PERMANENT_IN_MEMORY"
    | "RESOLVER_CHANGED"
    | "UPLOAD_IN_KEY"
    | "RESULT_NOT_STORED"
    | "MEMBER_NOT_STORED"
    | "RESULT_NOT_REPLAYED"
    | "GUARDS_A_GATEWAY"
    | "HOOK_FAILED"
    | "MEMORY_STORE_NEARLY_FULL"
    | "REDIS_MAY_EVICT"
    | "REDIS_HAS_SLOTS"
    | "REDIS_TOO_FEW_REPLICAS"
    | "REDIS_SLOW_FAILOVER"
    | "LEDGER_SWEEP_FAILED"
    | "NOTHING_WRITTEN"
    | "STEP_OUTLIVED_ATTEMPT";
  readonly message: string;
  /** For a warning at start: all the fields that it is about. */
  readonly fields?: readonly string[];
}

export type DedupeEvent<Context = unknown> =
  (CallSite<Context> & ((Outcome & Timings) | Incident)) | (Partial<CallSite<Context>> & Warning);

export type Emit<Context = unknown> = (event: DedupeEvent<Context>) => void;

/** How a store or a ledger raises a warning that belongs to no call. */
export type Warn = (code: Warning["code"], message: string) => void;

function warnProcess(code: Warning["code"], message: string): void {
  process.emitWarning(message, { type: "DedupeWarning", code });
}

function listenerFailed(error: unknown): void {
  warnProcess("HOOK_FAILED", `onEvent threw: ${String(error)}`);
}

/** Wraps `onEvent` so that nothing it does can change a call's outcome, or silence a warning. */
export function createEmit<Context>(onEvent?: (event: DedupeEvent<Context>) => unknown): Emit<Context> {
  return (event) => {
    if (event.type === "warning") warnProcess(event.code, event.message);
    try {
      const returned = onEvent?.(event);
      if (returned instanceof Promise) returned.catch(listenerFailed);
    } catch (error) {
      listenerFailed(error);
    }
  };
}
