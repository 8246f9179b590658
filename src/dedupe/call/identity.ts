import type { Key, KeyMaker } from "../identity/keys.js";
import type { Request } from "../identity/request.js";
import type { Rule } from "../schema/rules.js";
import type { KeySet, Retention } from "../stores/store.js";

/** What tells one call from others: its keys, its fingerprint, and how long a success keeps them. */
export class Identity {
  readonly request: Request;
  readonly keys: readonly Key[];
  readonly keySet: KeySet;
  /** Whether the client sent an idempotency key. If so, that is the first of `keys`. */
  readonly sentKey: boolean;
  readonly canReplay: boolean;
  /** Equal for two calls only if they are the same request. Empty if the call cannot be replayed. */
  readonly fingerprint: string;
  readonly #rule: Rule;
  readonly #idempotencyTtlMs: number;

  constructor(rule: Rule, maker: KeyMaker, request: Request, idempotencyTtlMs: number) {
    this.request = request;
    this.keys = maker.keys(request);
    this.keySet = maker.keySet(request, this.keys);
    this.sentKey = request.sentKey !== undefined;
    this.canReplay = this.sentKey || (rule.replays && rule.ttlMs > 0 && this.keys.length > 0);
    this.fingerprint = this.canReplay ? maker.fingerprint(request, this.keys) : "";
    this.#rule = rule;
    this.#idempotencyTtlMs = idempotencyTtlMs;
  }

  /** How long a success keeps the key at this index. */
  ttlMsOf(index: number): number {
    return this.sentKey && index === 0 ? this.#idempotencyTtlMs : this.#rule.ttlMs;
  }

  /**
   * Whether the result is stored under the key at this index. The same request has the same keys, so
   * the first is enough. A repeat may come without the idempotency key, so REPLAY also needs the next.
   */
  holdsResult(index: number): boolean {
    return this.ttlMsOf(index) > 0 && index <= (this.sentKey && this.#rule.replays ? 1 : 0);
  }

  /** How each key is kept after a success. */
  retentions(result?: string): Retention[] {
    return this.keys.map((_, index) => ({
      ttlMs: this.ttlMsOf(index),
      result: this.holdsResult(index) ? result : undefined,
    }));
  }
}
