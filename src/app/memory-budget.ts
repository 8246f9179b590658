// Back-pressure. Each request reserves an estimate of the memory that it needs, as it learns its size:
// from its headers, from its body, from its operation, and from the rows that it reads. A request that
// does not fit is refused, and may be sent again.
import { getHeapStatistics } from "node:v8";

const MIB = 1024 * 1024;
const MAX_BUDGET_BYTES = 512 * MIB;
/** A request that reserves more than this is large. */
const SMALL_REQUEST_BYTES = MIB / 4;
/** Large requests may fill only this much of the budget, so that they cannot crowd out ordinary ones. */
const LARGE_SHARE = 0.75;
/** No request reserves more than this much of the budget, so that an idle server can run any valid one. */
const MAX_SHARE = 0.5;

export class MemoryBudget {
  readonly #limitBytes: number;
  readonly #onRefusal: () => void;
  #reservedBytes = 0;

  constructor({ onRefusal }: { onRefusal: () => void }) {
    this.#limitBytes = Math.min(MAX_BUDGET_BYTES, Math.floor(getHeapStatistics().heap_size_limit / 3));
    this.#onRefusal = onRefusal;
  }

  /** Grows a reservation of `heldBytes`, and returns its new size; undefined if there is no room. */
  grow(heldBytes: number, moreBytes: number): number | undefined {
    const bytes = Math.min(heldBytes + moreBytes, Math.floor(this.#limitBytes * MAX_SHARE));
    const total = this.#reservedBytes + bytes - heldBytes;
    if (bytes > heldBytes && total > this.#limitBytes * (bytes > SMALL_REQUEST_BYTES ? LARGE_SHARE : 1)) {
      this.#onRefusal();
      return undefined;
    }
    this.#reservedBytes = total;
    return bytes;
  }

  free(bytes: number): void {
    this.#reservedBytes -= bytes;
  }
}

/** One request's part of the budget. It is freed when the last of its holders releases it. */
export class Reservation {
  readonly #budget: MemoryBudget;
  #bytes = 0;
  #holders = 1;

  constructor(budget: MemoryBudget) {
    this.#budget = budget;
  }

  /** False if there is no room, or if the request has ended. */
  grow(bytes: number): boolean {
    const grown = this.#holders > 0 ? this.#budget.grow(this.#bytes, bytes) : undefined;
    this.#bytes = grown ?? this.#bytes;
    return grown !== undefined;
  }

  hold(): void {
    this.#holders++;
  }

  release(): void {
    if (--this.#holders > 0) return;
    this.#budget.free(this.#bytes);
    this.#bytes = 0;
  }
}
