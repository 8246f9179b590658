import { type Key, KeyMaker } from "../identity/keys.js";
import { type Arguments, callerText, sentKeyOf } from "../identity/request.js";
import { databaseOf } from "../ledger/ledger.js";
import { graceMsOf } from "../ledger/protocol/grace.js";
import { forgetRows, recordOf, rememberRows } from "../ledger/protocol/keys.js";
import { nearest } from "../nearest.js";
import { newOwner } from "../owner.js";
import type { Rule } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import { isKept, type KeySet, type Retention, type TimedRecord } from "../stores/store.js";
import type { KeyOwner, KeyStatus } from "../types.js";
import { coercedArguments } from "./arguments.js";

/** The keys that a call would take. */
interface Target {
  readonly rule: Rule;
  readonly keys: readonly Key[];
  readonly keySet: KeySet;
  readonly fingerprint: string;
}

/** One key in both layers. */
interface Sighting {
  readonly key: Key;
  readonly store: TimedRecord | undefined;
  readonly ledger: TimedRecord | undefined;
}

function statusOf({ key, store, ledger }: Sighting): KeyStatus {
  const record = store ?? ledger;
  return {
    kind: key.kind,
    key: key.label ?? [],
    digest: key.digest,
    state: record?.state ?? "free",
    remainingMs: record && record.remainingMs !== Infinity ? record.remainingMs : null,
    replayable: (store?.result ?? ledger?.result) !== undefined,
    heldIn: [...(store ? ["store" as const] : []), ...(ledger ? ["ledger" as const] : [])],
  };
}

/** Shows and changes keys from outside any call. */
export class Registry {
  readonly #settings: Settings;
  readonly #rules = new Map<string, Rule>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  add(rules: readonly Rule[]): void {
    for (const rule of rules) this.#rules.set(rule.field, rule);
  }

  async inspect(field: string, args: Arguments, owner: KeyOwner = {}): Promise<KeyStatus[]> {
    return (await this.#look(this.#target(field, args, owner, false))).map(statusOf);
  }

  async remember(field: string, args: Arguments, owner: KeyOwner = {}): Promise<KeyStatus[]> {
    const { store, ledger, leaseMs, idempotencyTtlMs } = this.#settings;
    const target = this.#target(field, args, owner, true);
    const { keySet, fingerprint } = target;
    const retentions = (await this.#look(target)).map((seen): Retention => {
      const record = seen.store ?? seen.ledger;
      if (!record) return { ttlMs: seen.key.kind === "idempotency" ? idempotencyTtlMs : target.rule.ttlMs };
      // A key that only one layer has is copied to the other, unless the copy would stand in the way of a replay.
      const copied = isKept(record) && record.fingerprint === "";
      return { ttlMs: copied ? record.remainingMs : 0 };
    });
    if (retentions.length === 0) return [];
    await store.settle({ keys: keySet, owner: newOwner(), fingerprint, leaseMs }, retentions);
    const database = databaseOf(ledger);
    const rows = retentions
      .map(({ ttlMs }, index) => ({
        digest: keySet.digests[index] as string,
        fingerprint,
        remainingMs: ttlMs,
      }))
      .filter(({ remainingMs }) => remainingMs > 0);
    if (database && rows.length > 0) await rememberRows(database, rows, graceMsOf(this.#settings));
    return (await this.#look(target)).map(statusOf);
  }

  async forget(field: string, args: Arguments, owner: KeyOwner = {}): Promise<KeyStatus[]> {
    const { store, ledger } = this.#settings;
    const target = this.#target(field, args, owner, false);
    const idle = (await this.#look(target)).filter((seen) => seen.store?.state !== "running");
    const inLedger = idle.filter((seen) => seen.ledger).map(({ key }) => key.digest);
    // The ledger goes first: until the store lets go, no call can write a row that this would delete.
    const database = databaseOf(ledger);
    if (database && inLedger.length > 0) await forgetRows(database, inLedger);
    if (idle.length > 0) await store.forget({ ...target.keySet, digests: idle.map(({ key }) => key.digest) });
    return idle.map(statusOf).filter(({ state }) => state === "kept");
  }

  async #look({ keys, keySet }: Target): Promise<Sighting[]> {
    if (keys.length === 0) return [];
    const { store, ledger } = this.#settings;
    const [records, rows] = await Promise.all([store.read(keySet), databaseOf(ledger)?.read(keySet.digests)]);
    return keys.map((key, index) => {
      return { key, store: records[index], ledger: recordOf(rows?.get(key.digest)) };
    });
  }

  #ruleOf(field: string): Rule {
    const rule = this.#rules.get(field);
    if (rule) return rule;
    const fields = [...this.#rules.keys()];
    const meant = fields.find((name) => name.endsWith(`.${field}`)) ?? field;
    const hint = fields.length > 0 ? nearest(meant, fields) : "Call dedupe.apply(schema) first.";
    throw new TypeError(`"${field}" is not a field with @dedupe. ${hint}`);
  }

  #target(field: string, given: Arguments, owner: KeyOwner, writing: boolean): Target {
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
}
