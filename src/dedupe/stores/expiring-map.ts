interface Sized {
  /** On the `performance.now()` clock; Infinity for never. */
  readonly expiresAt: number;
  readonly bytes: number;
}

const TICK_MS = 1000;

/** A map that drops each entry within a second of its expiry, at a cost in proportion to what expires. */
export class ExpiringMap<Entry extends Sized> {
  readonly #entries = new Map<string, Entry>();
  /** The keys that expire in each tick. */
  readonly #due = new Map<number, Set<string>>();
  #nextTick = 0;
  #timer: NodeJS.Timeout | undefined;
  #bytes = 0;

  get bytes(): number {
    return this.#bytes;
  }

  get(key: string): Entry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > performance.now() ? entry : undefined;
  }

  set(key: string, entry: Entry): void {
    this.delete(key);
    this.#entries.set(key, entry);
    this.#bytes += entry.bytes;
    if (entry.expiresAt === Infinity) return;
    const tick = tickOf(entry.expiresAt);
    this.#due.set(tick, (this.#due.get(tick) ?? new Set()).add(key));
    if (!this.#timer) {
      this.#nextTick = tickOf(performance.now()) - 1;
      this.#timer = setInterval(() => this.dropExpired(), TICK_MS).unref();
    }
  }

  delete(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    this.#bytes -= entry.bytes;
    const tick = tickOf(entry.expiresAt);
    const due = this.#due.get(tick);
    if (due?.delete(key) && due.size === 0) this.#due.delete(tick);
  }

  /** Drops all that has expired by now. */
  dropExpired(): void {
    const current = tickOf(performance.now());
    for (let tick = this.#nextTick; tick <= current && this.#due.size > 0; tick++) {
      for (const key of this.#due.get(tick) ?? []) if (!this.get(key)) this.delete(key);
    }
    this.#nextTick = current;
    if (this.#due.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

function tickOf(time: number): number {
  return Math.floor(time / TICK_MS);
}
