/** The listeners of each watched key. */
export class Listeners {
  readonly #byKey = new Map<string, Set<() => void>>();

  add(key: string, listener: () => void): void {
    this.#byKey.set(key, (this.#byKey.get(key) ?? new Set()).add(listener));
  }

  /** Says whether that was the key's last listener. */
  remove(key: string, listener: () => void): boolean {
    const listeners = this.#byKey.get(key);
    listeners?.delete(listener);
    return listeners?.size === 0 && this.#byKey.delete(key);
  }

  /** Tells one listener, unless it has stopped watching. */
  notifyOne(key: string, listener: () => void): void {
    if (this.#byKey.get(key)?.has(listener)) listener();
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  notify(key: string): void {
    for (const listener of this.#byKey.get(key) ?? []) listener();
  }
}
