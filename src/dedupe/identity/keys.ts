import { createHmac, hash } from "node:crypto";
import { badInput } from "../rejections.js";
import type { Entry } from "../schema/entries.js";
import { type Path, stepsOf, valueAt } from "../schema/paths.js";
import type { Rule } from "../schema/rules.js";
import type { KeySet } from "../stores/store.js";
import type { KeyStatus } from "../types.js";
import { EXACT, encode, encodeNamed, type Style, Unencodable } from "./encoding.js";
import { CLICK_PREFIX, type Request, significantArguments, withoutClickId } from "./request.js";

// The texts hashed here are a stored format: see docs/contributing/formats.md before changing them.

export interface Key {
  readonly kind: KeyStatus["kind"];
  readonly digest: string;
  /** The declared paths of a listed key. */
  readonly label?: readonly string[] | undefined;
}

export interface KeyOptions {
  readonly secret?: string | undefined;
  readonly passwordSecret?: string | undefined;
}

const MAX_KEYS = 1000;
/** A longer value is hashed once and enters its key as a digest, so that a list does not rehash it for each element. */
const MAX_INLINE_LENGTH = 256;
const SHARD_LENGTH = 6;

function encodeArgument(path: string, name: string, value: unknown, style: Style): string {
  try {
    return encodeNamed(name, value, style);
  } catch (error) {
    if (!(error instanceof Unencodable)) throw error;
    throw badInput(`Argument "${path}" holds ${error.message}, which @dedupe cannot compare.`);
  }
}

function hmacWith(secret: string): (text: string) => string {
  return (text) => createHmac("sha256", secret).update(text).digest("base64url");
}

/** Why the field's keys must not be stored, if so. Only a constant `mode` of "observe" or "off" lets such a field start. */
export function exposedPassword({ field, password }: Rule, options: KeyOptions): Error | undefined {
  if (!password || options.secret || options.passwordSecret) return undefined;
  return new Error(`${field} would store a plain digest of "${password}". Set the passwordSecret option.`);
}

/** How every hashed text starts. No kind of key is called "tenant", so a tenant's text never equals a shared one. */
function header({ tenant }: Request): string {
  return tenant === undefined ? "v1" : `v1 tenant ${JSON.stringify(tenant)}`;
}

/** Makes the keys of one field's calls. */
export class KeyMaker {
  readonly #rule: Rule;
  readonly #digest: (text: string) => string;
  readonly #listedStyle: Style;
  readonly #namespace: string;

  constructor(rule: Rule, { secret, passwordSecret }: KeyOptions) {
    this.#rule = rule;
    this.#digest = secret ? hmacWith(secret) : (text) => hash("sha256", text, "base64url");
    const conceal = passwordSecret && rule.password ? hmacWith(passwordSecret) : undefined;
    this.#listedStyle = { loose: rule.loose, nullIsAbsent: true, conceal };
    this.#namespace = rule.group === undefined ? rule.field : JSON.stringify(rule.group);
  }

  /** The call's keys, each once: a sent idempotency key first, then the others as declared. */
  keys(request: Request): Key[] {
    const { entries, field, loose, perCaller } = this.#rule;
    const keys: Key[] = [];
    if (request.sentKey !== undefined) {
      const text = `${header(request)} idempotency ${field} ${encode(request.caller, EXACT)} ${encode(withoutClickId(request.sentKey), EXACT)}`;
      keys.push({ kind: "idempotency", digest: this.#digest(text) });
    } else if (!entries) {
      const caller = perCaller ? request.caller : undefined;
      keys.push({
        kind: "request",
        digest: this.#requestDigest(request, caller, loose),
      });
    }
    if (!entries) return keys;

    const prefix = this.#prefix(request);
    if (entries.length === 0) keys.push({ kind: "field", digest: this.#digest(prefix) });
    // A key can come twice: from equal elements of a list, or from two paths with one name.
    const taken = new Set<string>();
    for (const entry of entries) {
      for (const text of this.#entryTexts(entry, request, MAX_KEYS - taken.size)) {
        if (taken.has(text)) continue;
        taken.add(text);
        keys.push({ kind: "listed", digest: this.#digest(prefix + text), label: entry.label });
      }
    }
    return keys;
  }

  /** Equal for two calls if and only if they are the same request. */
  fingerprint(request: Request, [first]: readonly Key[]): string {
    const alreadyHashed = first?.kind === "request" && this.#rule.perCaller && !this.#rule.loose;
    return alreadyHashed ? first.digest : this.#requestDigest(request, request.caller, false);
  }

  /** The key that a failure leaves in the store, so that no automatic retry repeats what it wrote. */
  click({ sentKey }: Request, fingerprint: string): string | undefined {
    return sentKey?.startsWith(CLICK_PREFIX)
      ? this.#digest(`v1 click ${fingerprint} ${encode(sentKey, EXACT)}`)
      : undefined;
  }

  /** The keys as a store sees them. */
  keySet(request: Request, keys: readonly Key[]): KeySet {
    const digests = keys.map(({ digest }) => digest);
    let shard: string | undefined;
    return { digests, shard: () => (shard ??= this.#shardDigest(request, digests).slice(0, SHARD_LENGTH)) };
  }

  /** The source of the Cluster tag: equal for any two calls that have a key in common. */
  #shardDigest(request: Request, [only = ""]: readonly string[]): string {
    if (!this.#rule.entries) return only;
    const values = this.#rule.shared.map((path) => this.#part(path, valueAt(request.args, path.steps)));
    return this.#digest(this.#prefix(request) + values.join(""));
  }

  #prefix(request: Request): string {
    return `${header(request)} key ${this.#namespace} ${encode(this.#rule.perCaller ? request.caller : undefined, EXACT)}`;
  }

  #requestDigest(request: Request, caller: string | undefined, loose: boolean): string {
    const style = { loose, nullIsAbsent: false, conceal: this.#listedStyle.conceal };
    const significant = significantArguments(this.#rule, request.args);
    let text = `${header(request)} request ${this.#rule.field} ${encode(caller, EXACT)}`;
    for (const name of Object.keys(significant).sort()) {
      if (significant[name] !== undefined)
        text += ` ${name}=${encodeArgument(name, name, significant[name], style)}`;
    }
    return this.#digest(text);
  }

  #part(path: Path, value: unknown): string {
    const text = encodeArgument(path.text, stepsOf(path).at(-1) ?? "", value, this.#listedStyle);
    return ` ${path.name}=${text.length > MAX_INLINE_LENGTH ? `#${this.#digest(text)}` : text}`;
  }

  /** The text of each key that an entry yields: at most one, or one for each element of its list. */
  #entryTexts({ paths }: Entry, { args }: Request, room: number): string[] {
    const list = paths.find(({ inElement }) => inElement);
    const elements = list ? ((valueAt(args, list.steps) ?? []) as readonly unknown[]) : [undefined];
    if (elements.length > room) {
      throw badInput(
        `Argument "${(list ?? paths[0])?.text}" takes this call past the limit of ${MAX_KEYS} keys.`,
      );
    }
    const fixedParts: string[] = [];
    const texts: string[] = [];
    for (const element of elements) {
      let text = "";
      let allNull = true;
      for (const [index, path] of paths.entries()) {
        const value = path.inElement ? valueAt(element, path.inElement) : valueAt(args, path.steps);
        allNull &&= value == null;
        if (!path.inElement) fixedParts[index] ??= this.#part(path, value);
        text += fixedParts[index] ?? this.#part(path, value);
      }
      if (!allNull) texts.push(text);
    }
    return texts;
  }
}

/** A key, and what a success does with it. */
export interface CallKey extends Key {
  /** How long a success keeps it. */
  readonly ttlMs: number;
  readonly holdsResult: boolean;
}

/** What tells one call from others. */
export interface Identity {
  readonly caller: string | undefined;
  readonly keys: readonly CallKey[];
  readonly keySet: KeySet;
  /** If the call has a click: `keySet` and then the click's key, which only the store has. */
  readonly withClick?: KeySet | undefined;
  /** Whether the client sent an idempotency key. If so, that is the first of `keys`. */
  readonly sentKey: boolean;
  readonly canReplay: boolean;
  /** Equal for two calls only if they are the same request. Empty if the call cannot be replayed. */
  readonly fingerprint: string;
}

export const NO_KEYS: Identity = {
  caller: undefined,
  keys: [],
  keySet: { digests: [], shard: () => "" },
  sentKey: false,
  canReplay: false,
  fingerprint: "",
};

export function identityOf(
  rule: Rule,
  maker: KeyMaker,
  request: Request,
  idempotencyTtlMs: number,
): Identity {
  const sentKey = request.sentKey !== undefined;
  // The same request has the same keys, so a result under the first is enough. A repeat may come
  // without the idempotency key, so REPLAY also needs one under the next.
  const lastWithResult = sentKey && rule.replays ? 1 : 0;
  const keys = maker.keys(request).map(({ kind, digest, label }, index): CallKey => {
    const ttlMs = kind === "idempotency" ? idempotencyTtlMs : rule.ttlMs;
    return { kind, digest, label, ttlMs, holdsResult: ttlMs > 0 && index <= lastWithResult };
  });
  const canReplay = sentKey || (rule.replays && rule.ttlMs > 0 && keys.length > 0);
  const fingerprint = canReplay ? maker.fingerprint(request, keys) : "";
  return {
    caller: request.caller,
    keys,
    keySet: maker.keySet(request, keys),
    sentKey,
    canReplay,
    fingerprint,
  };
}

/**
 * The identity of an observed call. Under a wildcard with no window, it is that of a named rule, whose repeats it
 * reports. The window is kept under keys of its own, so that it never refuses a call once the field is enforced.
 */
export function observedIdentityOf(
  rule: Rule,
  maker: KeyMaker,
  request: Request,
  idempotencyTtlMs: number,
): Identity {
  const ttlMs = rule.observedTtlMs;
  const identity = identityOf(ttlMs ? { ...rule, ttlMs } : rule, maker, request, idempotencyTtlMs);
  if (!ttlMs) return identity;
  const kept = identity.keys.map((key) =>
    key.kind === "idempotency"
      ? key
      : { ...key, digest: hash("sha256", `observed ${key.digest}`, "base64url") },
  );
  const held = identity.keys.flatMap((key) =>
    key.kind === "idempotency" ? [] : { ...key, ttlMs: 0, holdsResult: false },
  );
  const keys = [...kept, ...held];
  return { ...identity, keys, keySet: { ...identity.keySet, digests: keys.map(({ digest }) => digest) } };
}
