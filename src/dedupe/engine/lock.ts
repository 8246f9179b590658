import type { Settings } from "../settings.js";
import type { Hold } from "../stores/store.js";
import type { Call } from "./call.js";
import { report } from "./reporting.js";

type Loss = "expired" | "gone" | "maxRunMs";

const LOSSES: Record<Loss, string> = {
  expired: "The lease could not be renewed in time.",
  gone: "The store no longer has this call's keys.",
  maxRunMs: "The call has run for maxRunMs.",
};

/** How long after asking for a lease we trust it: the store's clock may run 1% fast, and rounds its times. */
const validMs = (leaseMs: number): number => leaseMs * 0.99 - 2;

/** A lease may be this old when its call starts, as when it was handed on. */
const START_MS = 100;

/** A store in this process dies with its holders, so its leases need no renewal, and a stall cannot end them. */
export function leaseMsOf({ store, leaseMs, maxRunMs }: Settings): number {
  return store.outlivesProcess ? leaseMs : maxRunMs + START_MS;
}

/** A call's permission to run. It keeps the call's keys alive, and aborts its signal when they may be someone else's. */
export class Lock {
  readonly #call: Call;
  /** Undefined if the call takes no keys in the store. It then has only its time limit. */
  hold: Hold | undefined;
  /**
   * When the store was asked for the keys: the lease counts from then, not from the answer. Undefined if it did
   * not grant them, as when a call proceeds through an outage.
   */
  askedAt: number | undefined;
  /** Set if the keys came from another call of this process: when other processes must get their turn. */
  streakEndsAt: number | undefined;
  #endsAt = Infinity;
  #validUntil = Infinity;
  /** Infinity while a renewal is in flight, so that they never overlap. */
  #renewAt = Infinity;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;
  #loss: Loss | undefined;
  #controller: AbortController | undefined;

  constructor(call: Call, hold?: Hold, askedAt?: number) {
    this.#call = call;
    this.hold = hold;
    this.askedAt = askedAt;
    if (hold && askedAt !== undefined) this.#confirmed(hold, askedAt);
  }

  /** Takes over the keys of an observed call, which the store may grant after its resolver has started. */
  takeOver({ hold, askedAt }: Lock): void {
    this.hold = hold;
    this.askedAt = askedAt;
    if (hold && askedAt !== undefined) this.#confirmed(hold, askedAt);
    this.#arm(performance.now());
  }

  /** False once the lease may have run out, as after a pause of the process. */
  get isValid(): boolean {
    return performance.now() < this.#validUntil;
  }

  /** Starts the time limit and the renewals. */
  start(now: number): void {
    this.#endsAt = now + this.#call.settings.maxRunMs;
    this.#arm(now);
  }

  /** Whether the store granted the keys, and they have been the call's ever since. */
  get isHeld(): boolean {
    this.#checkTime(performance.now());
    return this.askedAt !== undefined && !this.#loss;
  }

  get signal(): AbortSignal {
    // Check the clock now: after a pause of the process the timer is late, and the resolver may be about to write.
    this.#checkTime(performance.now());
    this.#controller ??= new AbortController();
    this.#abortIfLost();
    return this.#controller.signal;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  /** Only the first loss is reported. */
  lose(reason: Loss): void {
    if (this.#loss) return;
    this.#loss = reason;
    report(this.#call, { type: "leaseLost", reason });
    this.#abortIfLost();
  }

  #abortIfLost(): void {
    if (this.#loss) this.#controller?.abort(new DOMException(LOSSES[this.#loss], "AbortError"));
  }

  #confirmed({ leaseMs }: Hold, askedAt: number): void {
    const isRemote = this.#call.settings.store.outlivesProcess;
    this.#validUntil = askedAt + (isRemote ? validMs(leaseMs) : leaseMs);
    if (isRemote) this.#renewAt = askedAt + leaseMs / 3;
  }

  #arm(now: number): void {
    clearTimeout(this.#timer);
    if (this.#stopped) return;
    const next = Math.min(this.#renewAt, this.#endsAt, this.#loss ? Infinity : this.#validUntil);
    if (next === Infinity) return;
    this.#timer = setTimeout(() => this.#tick(), Math.max(1, Math.ceil(next - now))).unref();
  }

  #checkTime(now: number): void {
    if (this.#stopped) return;
    if (now >= this.#endsAt) {
      this.stop();
      this.lose("maxRunMs");
    } else if (now >= this.#validUntil) {
      // Renewal goes on: the keys may still be ours, and the resolver is still running.
      this.lose("expired");
    }
  }

  #tick(): void {
    const now = performance.now();
    this.#checkTime(now);
    if (this.hold && !this.#stopped && now >= this.#renewAt) void this.#renew(this.hold, now);
    this.#arm(now);
  }

  async #renew(hold: Hold, askedAt: number): Promise<void> {
    this.#renewAt = Infinity;
    try {
      const held = await this.#call.settings.store.renew(hold);
      // The call may have ended meanwhile. Its record is then no longer running, which is no loss.
      if (this.#stopped) return;
      if (held) this.#confirmed(hold, askedAt);
      else this.lose("gone");
    } catch (error) {
      if (this.#stopped) return;
      report(this.#call, { type: "storeError", operation: "renew", error });
      this.#renewAt = performance.now() + hold.leaseMs / 12;
    }
    this.#arm(performance.now());
  }
}
