import type { GraphQLError, GraphQLResolveInfo, GraphQLSchema } from "graphql";
import type { DedupeEvent } from "./events.js";
import type { Class, ClassCodec } from "./results/classes.js";
import type { Declaration } from "./schema/directive.js";
import type { Store } from "./stores/store.js";

export type CallerId = string | number | bigint;

type Maybe<T> = T | null | undefined;

type IdHook<Context> = (
  context: Context,
  info: GraphQLResolveInfo,
) => Maybe<CallerId> | Promise<Maybe<CallerId>>;

export interface Codec<Context = unknown> {
  /** Turns a result into plain data, such as its id. Synchronous: it runs inside ledger transactions. */
  encode(result: unknown, info: GraphQLResolveInfo): unknown;
  /** Turns that data back into a result, for a replay. May be async. */
  decode(stored: unknown, context: Context, info: GraphQLResolveInfo): unknown;
}

/** Names keys as `dedupe.forget` does. `tenant` defaults to that of the running call. */
export interface ForgetTarget extends KeyOwner {
  field: string;
  args: Readonly<Record<string, unknown>>;
}

export interface OnceOptions<Value> {
  /** The keys to free in the same commit, as for a cancellation. Asked only after the callback has run and succeeded. */
  forget?: ((value: Value) => readonly ForgetTarget[]) | undefined;
}

/** Any ledger of the /sql or /drizzle entry. */
export interface Ledger {
  once(info: GraphQLResolveInfo, callback: never): Promise<unknown>;
}

/** A ledger whose callback may be async. `Transaction` is the ORM's own type. */
export interface AsyncLedger<Transaction> {
  /** Commits the callback's writes with the call's keys, unless a duplicate already has. */
  once<T>(
    info: GraphQLResolveInfo,
    callback: (tx: Transaction) => T,
    options?: OnceOptions<Awaited<T>>,
  ): Promise<Awaited<T>>;
}

/** "observe" reports what "enforce" would do to a call, and lets it run. "off" only lets it run. */
export type Mode = "enforce" | "observe" | "off";

export interface DedupeOptions<Context = unknown> {
  store: Store;
  /** The one ledger on which `once` may be called. It is swept, and `inspect`, `remember` and `forget` cover it. */
  ledger?: Ledger | undefined;
  /** Names the caller. Needed by fields that are CALLER-scoped or can replay. */
  caller?: IdHook<Context> | undefined;
  /** Names the tenant, to which every key of the call is private. Return null for keys that all tenants share. */
  tenant?: IdHook<Context> | undefined;
  /**
   * Runs first in every guarded call, so also before a replay or a rejection. Throw to refuse. May be async.
   * `false` says that every check runs before the guard. `apply` needs one or the other for a field that
   * can be replayed, or is permanent.
   */
  authorize?: ((context: Context, info: GraphQLResolveInfo) => unknown) | false | undefined;
  /** The directive's arguments by "Type.field" or "Type.*", in place of the directive. `false` exempts a field. */
  rules?: Readonly<Record<string, Partial<Declaration> | false>> | undefined;
  /** Finds a client's key outside the arguments, for fields that declare `idempotency` or `idempotencyKey`. */
  idempotencyKey?: ((context: Context) => Maybe<string>) | undefined;
  /** Default "enforce". A function is asked once for each call, and must be synchronous. */
  mode?: Mode | ((field: string, context: Context) => Mode) | undefined;
  /** Makes every key an HMAC, which no guess can be tested against, and encrypts stored results. */
  secret?: string | undefined;
  /** Keys only the arguments that are named like a password. A field that compares one needs this, or `secret`. */
  passwordSecret?: string | undefined;
  /** How long a dead holder blocks its keys. Default 5000. */
  leaseMs?: number | undefined;
  /** When lease renewal stops and the call's signal aborts. Unset, a call keeps its keys for as long as it runs. */
  maxRunMs?: number | undefined;
  /** How long a sent idempotency key is kept. Default 24 hours. */
  idempotencyTtlMs?: number | undefined;
  /** Says that a returned value is a failure, which frees the keys. Synchronous. */
  isFailure?: ((result: unknown, info: GraphQLResolveInfo) => boolean) | undefined;
  /** Throw another error, or return the field's value. Returning undefined lets the rejection stand. */
  onReject?: ((error: GraphQLError, info: GraphQLResolveInfo) => unknown) | undefined;
  /** The classes whose instances replay as instances, by the name that they are stored under. */
  classes?: Readonly<Record<string, Class | ClassCodec>> | undefined;
  codec?: Codec<Context> | undefined;
  onEvent?: ((event: DedupeEvent<Context>) => unknown) | undefined;
}

/** Whose keys `inspect`, `remember` and `forget` mean. */
export interface KeyOwner {
  caller?: CallerId | undefined;
  /** Needed if `createDedupe` has the `tenant` option. Null means the keys that all tenants share. */
  tenant?: CallerId | null | undefined;
  idempotencyKey?: string | undefined;
}

export interface KeyStatus {
  /** An entry of `keys`, the request itself, the whole field (`keys: []`), or a sent idempotency key. */
  readonly kind: "listed" | "request" | "field" | "idempotency";
  /** The paths of a listed key, as in `extensions.key`; empty for the other kinds. */
  readonly key: readonly string[];
  /** The key's name in the store and the ledger. */
  readonly digest: string;
  readonly state: "free" | "running" | "kept";
  /** Time left of the lease or the window; null when the key is free or permanent. */
  readonly remainingMs: number | null;
  /** Whether a result is stored under this key. */
  readonly replayable: boolean;
  readonly heldIn: readonly ("store" | "ledger")[];
  /** The open attempt that holds the key, if one does. */
  readonly attemptId?: string | undefined;
}

type KeyCommand = (
  field: string,
  args: Readonly<Record<string, unknown>>,
  owner?: KeyOwner,
) => Promise<KeyStatus[]>;

/** An attempt that has started a step, and has neither succeeded nor been abandoned. */
export interface UnfinishedAttempt {
  readonly id: string;
  readonly field: string;
  readonly tenant: string | null;
  readonly caller: string | null;
  readonly startedAt: Date;
  /** `key` is the idempotency key that the provider was given. */
  readonly steps: readonly { readonly name: string; readonly key: string; readonly done: boolean }[];
  /** Set once `claim.undo` has begun. Only `undo` can end such an attempt. */
  readonly undoing?: true;
}

/** An attempt as `resume` gives it: each finished step has its `value`. */
export interface ResumedAttempt extends UnfinishedAttempt {
  readonly steps: readonly (UnfinishedAttempt["steps"][number] & { readonly value?: unknown })[];
}

export interface UnfinishedOptions {
  olderThanMs?: number | undefined;
  /** Default 100. */
  limit?: number | undefined;
  /** The last attempt of the page before, even if that has ended since. */
  after?: Pick<UnfinishedAttempt, "id" | "startedAt"> | undefined;
}

/** Whose call `run` makes. */
export interface RunOptions {
  /** Under a wildcard rule, null is a guest, whose call is not guarded. */
  caller?: Maybe<CallerId>;
  /** Needed if `createDedupe` has the `tenant` option. Null means the keys that all tenants share. */
  tenant?: Maybe<CallerId>;
  idempotencyKey?: Maybe<string>;
  /** Given to `mode`, `codec.decode` and `onEvent`. */
  context?: unknown;
}

export interface ApplyOptions {
  /** Leaves the directive's definition and its enums out of the returned schema. */
  hideDefinition?: boolean | undefined;
}

export interface Dedupe {
  /** The directive's definition, as SDL. */
  readonly typeDefs: string;
  /** Returns a copy of the schema whose `@dedupe` fields are guarded. Throws every mistake at once. */
  apply(schema: GraphQLSchema, options?: ApplyOptions): GraphQLSchema;
  /** The start-up checks of `apply`, for use with `middleware`. Wraps nothing. */
  check(schemas: GraphQLSchema | readonly GraphQLSchema[]): void;
  /** The guard as a function, in place of `apply`. Calls `resolve` directly for a field without `@dedupe`. */
  readonly middleware: <Source, Args, Context, Result>(
    resolve: (source: Source, args: Args, context: Context, info: GraphQLResolveInfo) => Result,
    source: Source,
    args: Args,
    context: Context,
    info: GraphQLResolveInfo,
  ) => Result | Promise<Awaited<Result>>;
  /**
   * A call to the field with `work` as its resolver, for a route, a webhook or a job. It meets the field's other
   * calls, and rejects with the same errors. Authorise first, since a replay skips `work`.
   */
  run<Result, Args extends object = Record<string, unknown>>(
    field: string,
    args: Args,
    options: RunOptions,
    work: (info: GraphQLResolveInfo, args: Args) => Result,
  ): Promise<Awaited<Result>>;
  /** The state of each key that a call with these arguments would take. */
  readonly inspect: KeyCommand;
  /** Keeps those of the keys that are free, as a success would, and returns the state of each. */
  readonly remember: KeyCommand;
  /** Frees those of the keys that are kept, and returns them as they were. */
  readonly forget: KeyCommand;
  /** The open attempts, oldest first. */
  unfinished(options?: UnfinishedOptions): Promise<UnfinishedAttempt[]>;
  /**
   * Runs `work` as one more try of an open attempt, which only `once`, `abandon` or `undo` then ends.
   * False, with nothing run, if no such attempt is open.
   */
  resume(id: string, work: (info: GraphQLResolveInfo, attempt: ResumedAttempt) => unknown): Promise<boolean>;
  /** Records what the provider says came of a step whose outcome is unknown. */
  resolveStep(id: string, name: string, value: unknown): Promise<void>;
  /** Ends an attempt. Call only when no step had an effect. False if it has ended or is undoing, or a try ran a step within the grace. */
  abandon(id: string): Promise<boolean>;
  /** Refuses new calls and waits for running ones, up to `maxRunMs` or else a minute. Your connections stay open. */
  close(): Promise<void>;
}

/** A running call's hold on its keys. */
export interface Claim {
  /** Aborts when the lease is lost, or at `maxRunMs`. */
  readonly signal: AbortSignal;
  /** A stable digest of the client's idempotency key, to pass on; undefined if none was sent. */
  readonly idempotencyKey: string | undefined;
  /** True once `ledger.once` or `step` has found that the same request was committed before. */
  readonly replayed: boolean;
  /** Keeps the keys even if the resolver fails. */
  keep(): void;
  /** The `DUPLICATE` error to throw when a unique index on these paths is violated. */
  duplicate(paths: readonly string[]): GraphQLError;
  /**
   * Calls another service, with a `key` that is the same in every try. The callback's value is stored, and
   * later tries get it without running the callback. After a throw they run it again, for `retryForMs` (23 hours).
   */
  step<T>(
    name: string,
    callback: (step: { key: string; signal: AbortSignal; attemptId: string }) => T,
    options?: { retryForMs?: number | undefined },
  ): Promise<Awaited<T>>;
  /** Gives the resolver's result to this client without storing it, and leaves the attempt for a retry or `resume`. */
  leaveOpen(): void;
  /** Ends the attempt, and frees the keys. Call only when no step had an effect. */
  abandon(): Promise<void>;
  /**
   * Reverses the steps, as by a refund, and then ends the attempt. No try can commit once the callback has
   * started. `key` is the same in every try. The callback does not run if the attempt has already ended.
   */
  undo(callback: (undo: { key: string; signal: AbortSignal }) => unknown): Promise<void>;
}
