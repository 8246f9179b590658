import type { GraphQLSchema } from "graphql";
import { exposedPassword, type Key, KeyMaker } from "../identity/keys.js";
import { callerText, sentKeyOf } from "../identity/request.js";
import { nearest } from "../nearest.js";
import { hasDirective } from "../schema/directive.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { KeySet } from "../stores/store.js";
import type { ForgetTarget } from "../types.js";
import { keyArguments } from "./arguments.js";

/** The keys that a call would take. */
export interface Target {
  readonly rule: Rule;
  readonly keys: readonly Key[];
  readonly keySet: KeySet;
  readonly fingerprint: string;
  /** Null for the keys that all tenants share. */
  readonly tenant: string | null;
}

export interface KnownField {
  readonly rule: Rule;
  readonly schema: GraphQLSchema;
}

/** A host that is still building its schemas may wait, and ask again. */
export class UnknownField extends TypeError {}

export function assertTakesKey({ field, idempotency }: Rule): void {
  if (!idempotency) throw new TypeError(`${field} takes no idempotency key.`);
}

/** The guarded fields by name, so that their keys can be made outside a call to them. */
export class Fields {
  readonly #settings: Settings;
  readonly #fields = new Map<string, KnownField>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** A field with a directive is never replaced by another schema's field that has none. */
  add(rules: readonly Rule[], schema: GraphQLSchema): void {
    for (const rule of rules) {
      const known = this.#fields.get(rule.field)?.rule;
      if (hasDirective(rule.definition) || !known || !hasDirective(known.definition))
        this.#fields.set(rule.field, { rule, schema });
    }
    const names = rules.map(({ field }) => field);
    this.#settings.plainFields.add(schema, names);
  }

  /** With `writing`, the keys are to be remembered. Throws if the field or the arguments are wrong. */
  keysOf({ field, args: given, ...owner }: ForgetTarget, writing: boolean): Target {
    const { rule } = this.named(field);
    const refusal = writing && exposedPassword(rule, this.#settings);
    if (refusal) throw refusal;
    if (owner.idempotencyKey !== undefined) assertTakesKey(rule);
    const sentKey = sentKeyOf(
      rule,
      keyArguments({ ...rule, entries: [] }, given, false),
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
    const request = { args: keyArguments(rule, given, whole), caller, tenant, sentKey };
    const maker = new KeyMaker(rule, this.#settings);
    const keys = maker.keys(request);
    const fingerprint = needsFingerprint ? maker.fingerprint(request, keys) : "";
    return { rule, keys, keySet: maker.keySet(request, keys), fingerprint, tenant: tenant ?? null };
  }

  named(field: string): KnownField {
    const known = this.#fields.get(field);
    if (known) return known;
    const fields = [...this.#fields.keys()];
    const hint = fields.length > 0 ? nearest(field, fields) : "Call dedupe.apply(schema) first.";
    throw new UnknownField(`"${field}" is not a field with @dedupe. ${hint}`);
  }
}
