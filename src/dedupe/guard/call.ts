import type { Key, KeyMaker } from "../identity/keys.js";
import {
  type Arguments,
  assertOnlyUseInOperation,
  callerText,
  type Request,
  sentKeyOf,
} from "../identity/request.js";
import { callerRequired } from "../rejections.js";
import type { Hold, KeySet, Retention } from "../stores/store.js";
import type { Grant, Lease } from "./lease.js";
import { storable } from "./results.js";
import type { Site } from "./site.js";

const DEFAULT_WAIT_MS = 5000;

function requestOf({ rule, settings, context, info }: Site, args: Arguments, callerId: unknown): Request {
  const caller = callerText(callerId);
  if (rule.needsCaller && caller === undefined) throw callerRequired(rule);
  const sentKey = sentKeyOf(rule, args, () => {
    const key = settings.idempotencyKey?.(context);
    if (key != null) assertOnlyUseInOperation(rule, info);
    return key;
  });
  return { args, caller, sentKey };
}

/** One call to a guarded field: its keys, and what has happened to it so far. */
export class Call {
  readonly site: Site;
  readonly keys: readonly Key[];
  readonly keySet: KeySet;
  readonly sentKey: boolean;
  readonly canReplay: boolean;
  readonly fingerprint: string;
  readonly waitMs: number;

  /** The latest attempt, and its grant if it had one. */
  hold: Hold | undefined;
  grant: Grant | undefined;
  lease: Lease | undefined;
  /** Set if its keys came from another call of this process: when they must be offered to other processes. */
  streakEndsAt: number | undefined;
  keepsOnFailure = false;
  /** "refused" and "replayed": it had the row of another call. "disowned": `isFailure` made it roll back. */
  ledger: "unused" | "used" | "refused" | "replayed" | "disowned" = "unused";

  #beganAt = 0;
  #beganAtWall = 0;

  /** Throws the rejection of a call that has no identity. */
  constructor(site: Site, maker: KeyMaker, args: Arguments, callerId: unknown) {
    const { rule } = site;
    const request = requestOf(site, args, callerId);
    this.site = site;
    this.keys = maker.keys(request);
    this.keySet = maker.keySet(request, this.keys);
    this.sentKey = request.sentKey !== undefined;
    this.canReplay = this.sentKey || (rule.replays && rule.ttlMs > 0 && this.keys.length > 0);
    this.fingerprint = this.canReplay ? maker.fingerprint(request, this.keys) : "";
    this.waitMs = rule.waitMs ?? (this.canReplay ? DEFAULT_WAIT_MS : 0);
    this.begin();
  }

  /** Marks the moment from which the ledger judges the call: its arrival, or the end of a wait. */
  begin(): void {
    this.#beganAt = performance.now();
    this.#beganAtWall = Date.now();
  }

  /** The wall clock can be set back, and the monotonic one stands still in a suspended machine. */
  ageMs(): number {
    return Math.max(performance.now() - this.#beganAt, Date.now() - this.#beganAtWall);
  }

  ttlMsOf(index: number): number {
    return this.sentKey && index === 0 ? this.site.settings.idempotencyTtlMs : this.site.rule.ttlMs;
  }

  /** How each key is kept. The same request has the same keys, so the first of them can hold the result for all. */
  retentions(result?: string): Retention[] {
    const lastWithResult = this.sentKey && this.site.rule.replays ? 1 : 0;
    return this.keys.map((_, index) => {
      const ttlMs = this.ttlMsOf(index);
      return { ttlMs, result: ttlMs > 0 && index <= lastWithResult ? result : undefined };
    });
  }

  retentionsFor(value: unknown): Retention[] {
    return this.retentions(this.canReplay ? storable(value, this.site) : undefined);
  }
}
