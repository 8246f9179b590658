// The front for the calls that GraphQL makes. It answers the engine from `info` and the user's hooks.
import { type GraphQLResolveInfo, Kind, responsePathAsArray } from "graphql";
import { attach } from "../claim.js";
import { type Front, newCall, type Requester } from "../engine/call.js";
import { requestSignalOf } from "../hosts/executors.js";
import { isThenable } from "../promises.js";
import { badInput } from "../rejections.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { type FieldCall, isFailure, resolveFully } from "./resolution.js";
import { restorer, store, withClientMutationId } from "./results.js";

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

/** Calls `next` with the value, without a promise unless the value is one. Most hooks are synchronous. */
function after<T>(value: unknown, next: (value: unknown) => T | Promise<T>): T | Promise<T> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

function requester({ settings, rule, context, info }: FieldCall): Requester | Promise<Requester> {
  function idempotencyKey(): unknown {
    const key = settings.idempotencyKey?.(context);
    if (key != null) assertOnlyUseInOperation(rule, info);
    return key;
  }
  return after(settings.tenant ? settings.tenant(context, info) : null, (tenant) => {
    const asked = rule.needsCaller || rule.wildcard ? settings.caller?.(context, info) : undefined;
    return after<Requester>(asked, (caller) => ({ tenant, caller, mayBeGuest: true, idempotencyKey }));
  });
}

export const FIELD_FRONT: Front<FieldCall> = {
  async authorize({ settings: { authorize }, context, info }) {
    // Whoever returns false means to refuse, and must not be taken to allow.
    if (authorize && (await authorize(context, info)) === false)
      throw new TypeError("The authorize option returned false. It must throw to refuse a call.");
  },
  requester,
  path: ({ info }) => responsePathAsArray(info.path),
  signal: ({ info }) => requestSignalOf(info),
  resolve(call, running) {
    attach(call.info, running);
    return resolveFully(call);
  },
  isFailure,
  store,
  restorer,
  adopt: withClientMutationId,
  answerTo: ({ settings, info }, rejection) => settings.onReject?.(rejection, info),
};

type Invocation = Pick<FieldCall, "rule" | "args" | "context" | "info" | "resolver">;

export function fieldCall(front: Front<FieldCall>, settings: Settings, invocation: Invocation): FieldCall {
  const { rule, args, context, info, resolver } = invocation;
  return Object.assign(newCall(front, settings, rule, args, context), { info, resolver });
}
