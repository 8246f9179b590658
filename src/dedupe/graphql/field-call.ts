import { type GraphQLError, type GraphQLResolveInfo, Kind, responsePathAsArray } from "graphql";
import { Call, type Ending } from "../engine/call.js";
import type { Arguments } from "../identity/request.js";
import { badInput } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { attach } from "./claim.js";
import { isFailure, resolveFully } from "./resolution.js";
import { canRestore, restore, store, withClientMutationId } from "./results.js";

/**
 * The first call to each field that used the request's idempotency key. `variableValues` stands for
 * the operation: executors make a new one for each, whereas operations may share a context.
 */
const firstUses = new WeakMap<object, Map<Rule, GraphQLResolveInfo["path"]>>();

/** Refuses a second call to the field under one header key, which would get the first call's result. */
function assertOnlyUseInOperation(rule: Rule, info: GraphQLResolveInfo): void {
  // Most operations are one field, and need no entry.
  const selections = info.operation?.selectionSet.selections;
  if (!info.path.prev && selections?.length === 1 && selections[0]?.kind === Kind.FIELD) return;
  const uses = firstUses.get(info.variableValues) ?? new Map<Rule, GraphQLResolveInfo["path"]>();
  if ((uses.get(rule) ?? info.path) !== info.path) {
    const remedy = rule.idempotencyKey
      ? `Give each call its own in "${rule.idempotencyKey.text}".`
      : "Send each call in a request of its own.";
    throw badInput(`The request's idempotency key covers one call to ${info.fieldName}. ${remedy}`);
  }
  firstUses.set(info.variableValues, uses.set(rule, info.path));
}

export interface Invocation {
  readonly rule: Rule;
  readonly args: Arguments;
  readonly context: unknown;
  readonly info: GraphQLResolveInfo;
  readonly resolve: () => unknown;
}

/** A call that GraphQL makes to a resolver. It answers the engine's questions from `info` and the user's hooks. */
export class FieldCall extends Call {
  readonly info: GraphQLResolveInfo;
  readonly #resolve: () => unknown;

  constructor(settings: Settings, { rule, args, context, info, resolve }: Invocation) {
    super(settings, rule, args, context);
    this.info = info;
    this.#resolve = resolve;
  }

  async authorize(): Promise<void> {
    const { authorize } = this.settings;
    // Whoever returns false means to refuse, and must not be taken to allow.
    if ((await authorize?.(this.context, this.info)) === false)
      throw new TypeError("The authorize option returned false. It must throw to refuse a call.");
  }

  tenantId(): unknown {
    const { tenant } = this.settings;
    return tenant ? tenant(this.context, this.info) : null;
  }

  callerId(): unknown {
    const { caller } = this.settings;
    return this.rule.needsCaller || this.rule.wildcard ? caller?.(this.context, this.info) : undefined;
  }

  keyBesideArguments(): unknown {
    const key = this.settings.idempotencyKey?.(this.context);
    if (key != null) assertOnlyUseInOperation(this.rule, this.info);
    return key;
  }

  answerTo(rejection: GraphQLError): unknown {
    return this.settings.onReject?.(rejection, this.info);
  }

  path(): (string | number)[] {
    return responsePathAsArray(this.info.path);
  }

  /** graphql 17 and Yoga's executor each have their own name for it. */
  requestSignal(): AbortSignal | undefined {
    const info = this.info as { getAbortSignal?(): AbortSignal | undefined; signal?: AbortSignal };
    return info.getAbortSignal?.() ?? info.signal;
  }

  resolve(running: object): Promise<Ending> {
    attach(this.info, running);
    return resolveFully(this, this.#resolve);
  }

  isFailure(result: unknown): boolean {
    return isFailure(result, this);
  }

  store(result: unknown): string | undefined {
    return store(result, this);
  }

  canRestore(text: string): boolean {
    return canRestore(text, this);
  }

  restore(text: string): unknown {
    return restore(text, this);
  }

  adopt(result: unknown): unknown {
    return withClientMutationId(result, this);
  }
}
