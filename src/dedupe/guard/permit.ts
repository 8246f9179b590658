import type { Hold } from "../stores/store.js";

/** A hold that the store has granted. */
export interface Grant {
  readonly hold: Hold;
  /** When the store was asked. The lease counts from then, not from the answer. */
  readonly askedAt: number;
}

/** Leave to run the resolver. */
export interface Permit {
  /** Undefined if the call has no keys, or runs only for the ledger to replay it. */
  readonly hold?: Hold | undefined;
  /** Undefined too if the store is down and the call proceeds without it. */
  readonly grant?: Grant | undefined;
  /** Set if the keys came from another call of this process: when other processes must get their turn. */
  readonly streakEndsAt?: number | undefined;
}

/** How long after asking for a lease we trust it: the store's clock may run 1% fast, and rounds its times. */
export function validMs(leaseMs: number): number {
  return leaseMs * 0.99 - 2;
}

export function isValid({ hold, askedAt }: Grant): boolean {
  return performance.now() - askedAt < validMs(hold.leaseMs);
}
