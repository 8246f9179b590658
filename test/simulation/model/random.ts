/** Random choices that a seed repeats. test/support/random.ts hashes each draw, which is too slow here. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = mixed(mixed(seed) + Math.floor(seed / 2 ** 32));
  }

  /** From 0 up to, but without, 1. */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return mixed(this.#state) / 2 ** 32;
  }

  between(least: number, most: number): number {
    return least + this.next() * (most - least);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.next() * items.length)] as T;
  }

  /** A duration up to one of these limits, so that short ones are as likely as long ones. */
  upTo(limitsMs: readonly number[]): number {
    return this.between(0, this.pick(limitsMs));
  }
}

/** Spreads each bit of a 32-bit number over all the others, with MurmurHash3's constants. */
function mixed(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
