import { type Key, KeyMaker } from "../identity/keys.js";
import { callerText, sentKeyOf } from "../identity/request.js";
import { nearest } from "../nearest.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { KeySet } from "../stores/store.js";
import type { ForgetTarget } from "../types.js";
import { coercedArguments } from "./arguments.js";

/** The keys that a call would take. */
export interface Target {
  readonly rule: Rule;
  readonly keys: readonly Key[];
  readonly keySet: KeySet;
  readonly fingerprint: string;
}

/** The guarded fields by name, so that their keys can be made outside a call to them. */
export class Fields {
  readonly #settings: Settings;
  readonly #rules = new Map<string, Rule>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  add(rules: readonly Rule[]): void {
    for (const rule of rules) this.#rules.set(rule.field, rule);
  }

  /** With `writing`, the keys are to be remembered. Throws if the field or the arguments are wrong. */
  keysOf({ field, args: given, ...owner }: ForgetTarget, writing: boolean): Target {
    const rule = this.#ruleOf(field);
    if (owner.idempotencyKey !== undefined && !rule.idempotencyKey) {
      throw new TypeError(`${field} takes no idempotency key.`);
    }
    const sentKey = sentKeyOf(
      rule,
      coercedArguments({ ...rule, entries: [] }, given, false),
      () => owner.idempotencyKey,
    );
    const caller = callerText(owner.caller);
    if (caller === undefined && (rule.perCaller || sentKey !== undefined)) {
      throw new TypeError(`These keys of ${field} are private to a caller, so the caller must be given.`);
    }
    const tenant = callerText(owner.tenant, "tenant");
    if (this.#settings.tenant && tenant === undefined && owner.tenant !== null) {
      throw new TypeError(
        `The keys of ${field} are private to a tenant. Give the tenant, or null for shared keys.`,
      );
    }
    // A remembered idempotency key must tell its own request from others.
    const needsFingerprint = writing && sentKey !== undefined;
    const whole = needsFingerprint || (!rule.entries && sentKey === undefined);
    const request = { args: coercedArguments(rule, given, whole), caller, tenant, sentKey };
    const maker = new KeyMaker(rule, this.#settings);
    const keys = maker.keys(request);
    const fingerprint = needsFingerprint ? maker.fingerprint(request, keys) : "";
    return { rule, keys, keySet: maker.keySet(request, keys), fingerprint };
  }

  #ruleOf(field: string): Rule {
    const rule = this.#rules.get(field);
    if (rule) return rule;
    const fields = [...this.#rules.keys()];
    const meant = fields.find((name) => name.endsWith(`.${field}`)) ?? field;
    const hint = fields.length > 0 ? nearest(meant, fields) : "Call dedupe.apply(schema) first.";
    throw new TypeError(`"${field}" is not a field with @dedupe. ${hint}`);
  }
}
