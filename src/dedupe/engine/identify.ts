// The first phase of a call: its mode, whose it is, and its keys.
import { exposedPassword, identityOf, KeyMaker, observedIdentityOf } from "../identity/keys.js";
import { callerText, sentKeyOf } from "../identity/request.js";
import { synchronous } from "../promises.js";
import { callerRequired, isRejection, keyRequired } from "../rejections.js";
import { isMode } from "../settings.js";
import type { Call, Requester } from "./call.js";
import { observe, warn } from "./reporting.js";

export function chooseMode(call: Call): void {
  const { mode = "enforce" } = call.settings;
  const { field } = call.rule;
  try {
    const chosen = typeof mode === "function" ? synchronous(mode(field, call.context), "It") : mode;
    if (!isMode(chosen)) throw new TypeError('It must return "enforce", "observe" or "off".');
    call.mode = chosen;
  } catch (error) {
    warn(call, "HOOK_FAILED", `mode failed on ${field}, so the call is enforced: ${String(error)}`);
  }
  const error = exposedPassword(call.rule, call.settings);
  if (!error) return;
  call.mode = "off";
  call.skippedRejection = { error };
}

/** Makes the call's keys. Throws the rejection of a call that lacks a caller, a tenant or a key, or has bad input. */
export function identify(call: Call, requester: Requester): void {
  const { settings, rule, args } = call;
  const caller = callerText(requester.caller);
  const tenant = callerText(requester.tenant, "tenant");
  call.tenant = requester.tenant === null ? null : tenant;
  const lacks = rule.needsCaller && caller === undefined ? "caller" : call.tenant === undefined && "tenant";
  if (lacks && !rule.wildcard) throw callerRequired(rule, lacks);
  const sentKey = sentKeyOf(rule, args, requester.idempotencyKey);
  if (sentKey === undefined && rule.idempotency === "REQUIRED") throw keyRequired(rule);
  // A wildcard also covers the fields that guests call, such as logging in, and lets those calls pass.
  const hasNoCaller = caller === undefined && settings.caller !== undefined && requester.mayBeGuest;
  call.isGuest = rule.wildcard && hasNoCaller && sentKey === undefined;
  if (call.isGuest && call.mode === "observe") {
    call.skippedRejection = { error: callerRequired(rule, "caller") };
    // No real caller's id is empty, so guests meet only each other.
    const asGuest = { ...rule, perCaller: true, replays: false, ttlMs: rule.observedTtlMs ?? rule.ttlMs };
    call.identity = identityOf(
      asGuest,
      new KeyMaker(asGuest, settings),
      { args, caller: "", tenant, sentKey },
      0,
    );
    return;
  }
  if (call.isGuest) call.mode = "off";
  if (lacks) throw callerRequired(rule, lacks);
  const request = { args, caller, tenant, sentKey };
  const identityFor = call.mode === "observe" ? observedIdentityOf : identityOf;
  const maker = new KeyMaker(rule, settings);
  const identity = identityFor(rule, maker, request, settings.idempotencyTtlMs);
  const { keySet, fingerprint } = identity;
  const click = maker.click(request, fingerprint);
  call.identity = click
    ? { ...identity, withClick: { ...keySet, digests: [...keySet.digests, click] } }
    : identity;
}

/** Lets a call that could not be identified run without keys, unless it is enforced. */
export function skipRejection(call: Call, error: unknown): void {
  if (call.mode === "enforce") throw error;
  if (call.mode === "observe" && !call.isGuest) {
    observe(call, { would: "reject", code: isRejection(error) ? error.code : undefined });
    if (!isRejection(error))
      warn(call, "HOOK_FAILED", `A call to ${call.rule.field} would fail if enforced: ${String(error)}`);
  }
  call.mode = "off";
  call.skippedRejection = { error };
}
