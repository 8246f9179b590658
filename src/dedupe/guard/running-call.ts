import type { Call } from "../call/call.js";
import type { Resolution } from "../call/resolve.js";
import { storable } from "../call/results.js";
import { LedgerCall } from "../ledger/protocol/ledger-call.js";
import { freeing, type Retention } from "../stores/store.js";
import { Lease } from "./lease.js";
import type { Permit } from "./permit.js";

/** A call while its resolver runs: its lease, its use of the ledger, and what will become of its keys. */
export class RunningCall {
  readonly call: Call;
  readonly lease: Lease;
  readonly ledger: LedgerCall;
  #keepsOnFailure = false;

  constructor(call: Call, { grant }: Permit) {
    this.call = call;
    this.lease = new Lease(call, grant);
    this.ledger = new LedgerCall(call);
  }

  keepOnFailure(): void {
    this.#keepsOnFailure = true;
  }

  /** What the store should do with each key. There is no resolution if the call threw. */
  retentions(resolution: Resolution | undefined): Retention[] {
    const { call } = this;
    const { identity } = call;
    // The ledger's rows belong to the first call, whose window this one must not extend.
    if (this.ledger.metDuplicate) return freeing(identity.keySet);
    if (resolution && !resolution.failed)
      return identity.retentions(identity.canReplay ? storable(resolution.result, call) : undefined);
    return this.#keepsOnFailure ? identity.retentions() : freeing(identity.keySet);
  }
}
