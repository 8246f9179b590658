import type { Call } from "../call/call.js";
import type { Resolution } from "../call/resolve.js";
import { storable } from "../call/results.js";
import { LedgerCall } from "../ledger/protocol/ledger-call.js";
import type { KeysOf } from "../ledger/protocol/once.js";
import { freeing, type Retention } from "../stores/store.js";
import type { Claim } from "../types.js";
import { isHeldByAttempt } from "./ask-ledger.js";
import { Lease } from "./lease.js";
import type { Permit } from "./permit.js";

/** A call while its resolver runs: its lease, its use of the ledger, and what will become of its keys. */
export class RunningCall {
  readonly call: Call;
  readonly lease: Lease;
  readonly ledger: LedgerCall;
  #keepsOnFailure = false;

  constructor(call: Call, { grant }: Permit, keysOf: KeysOf) {
    this.call = call;
    this.lease = new Lease(call, grant);
    this.ledger = new LedgerCall(call, keysOf);
  }

  keepOnFailure(): void {
    this.#keepsOnFailure = true;
  }

  /** Whether a failure would keep keys that an earlier try's open attempt may hold. */
  get mayBlockAttempt(): boolean {
    return this.#keepsOnFailure && this.call.identity.canReplay && !this.ledger.freesKeys;
  }

  /** Takes `keep()` back if an attempt is open: kept keys would turn away the retry that can finish it. */
  async yieldToAttempt(): Promise<void> {
    if (await isHeldByAttempt(this.call)) this.#keepsOnFailure = false;
  }

  async step(...[name, callback, options = {}]: Parameters<Claim["step"]>): Promise<unknown> {
    if (typeof callback !== "function") throw new TypeError("step takes a name and a function.");
    return this.ledger.step(name, (key) => callback({ key, signal: this.lease.signal }), options);
  }

  /** What the store should do with each key. There is no resolution if the call threw. */
  retentions(resolution: Resolution | undefined): Retention[] {
    const { call, ledger } = this;
    const { identity } = call;
    const succeeded = resolution !== undefined && !resolution.failed;
    if (ledger.freesKeys || !(succeeded || this.#keepsOnFailure)) return freeing(identity.keySet);
    const retentions = identity.retentions(
      succeeded && identity.canReplay ? storable(resolution.result, call) : undefined,
    );
    return ledger.hasKeys ? retentions.map((retention) => ({ ...retention, inLedger: true })) : retentions;
  }
}
