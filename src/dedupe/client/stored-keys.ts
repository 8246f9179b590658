// The keys of operations that have no intent. They are random, so reloads and other tabs find them in the storage.
import { parseJson } from "./json.js";
import { randomKey, STORAGE_PREFIX } from "./key-format.js";
import { within } from "./within.js";

/** The members of a Web Storage that are used. */
export interface WebStorage {
  readonly length: number;
  key(index: number): string | null;
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

/** A stored format: after a deploy, a page reads what the page before it wrote. */
export interface Entry {
  key: string;
  sentAt: number;
  endsAt: number;
  answered: boolean;
}

interface Browser {
  localStorage?: WebStorage;
  navigator?: { locks?: { request(name: string, hold: () => unknown): Promise<unknown> } };
}

/** The server keeps a key for 24 hours by default. After that, a retry would be a new write. */
export const KEY_LIFE_MS = 23 * 60 * 60 * 1000;
const LOCK_HOLD_MS = 200;
const LOCK_TIMEOUT_MS = 2000;

/** Each key is an item of its own, so that a tab that writes one cannot undo another tab's write. */
export class StoredKeys {
  readonly #given: WebStorage | undefined;
  /** What was last read or written, for when the storage cannot be read. */
  #known = new Map<string, Entry>();
  /** What the storage refused to take. */
  readonly #unsaved = new Map<string, Entry>();

  constructor(storage: WebStorage | undefined) {
    this.#given = storage;
  }

  /** The key of that name, which is made if there is none. */
  async take(name: string): Promise<Entry> {
    if (!this.#read().has(name)) await lockBriefly(name);
    let entry = this.#read().get(name);
    if (!entry) {
      const sentAt = Date.now();
      entry = { key: randomKey(), sentAt, endsAt: sentAt + KEY_LIFE_MS, answered: false };
      this.#write(name, entry);
    }
    return entry;
  }

  /**
   * The key of that name, if a page with no `intent` sent it and had no final answer. It may have written, so it
   * becomes the key of the first intent that asks. That is saved, or the intent's own key would write again later.
   */
  inherit(name: string, intentName: string): Entry | undefined {
    const entries = this.#read();
    if (entries.has(intentName)) return entries.get(intentName);
    const entry = entries.get(name);
    if (!entry || entry.answered) return undefined;
    const isTaken = [...entries].some(([other, { key }]) => other !== name && key === entry.key);
    if (isTaken) return undefined;
    this.#write(intentName, entry);
    return entry;
  }

  /** Starts the key's last `keepMs`, at its first final answer. Returns false if that name has no such key. */
  markAnswered(name: string, key: string, keepMs: number): boolean {
    const entry = this.#read().get(name);
    if (entry?.key !== key) return false;
    if (!entry.answered) this.#write(name, { ...entry, endsAt: Date.now() + keepMs, answered: true });
    return true;
  }

  endAnswered(group: string, except?: string): void {
    for (const [name, { answered }] of this.#read()) {
      if (answered && name.startsWith(group) && name !== except) this.#write(name);
    }
  }

  /** A browser that blocks storage throws when it is merely named. */
  #storage(): WebStorage {
    return (this.#given ?? (globalThis as Browser).localStorage) as WebStorage;
  }

  /** All live keys. Those that have ended, or cannot be understood, are deleted. */
  #read(): Map<string, Entry> {
    try {
      const storage = this.#storage();
      const names = Array.from({ length: storage.length }, (_, index) => storage.key(index) ?? "");
      const stored = names
        .filter((name) => name.startsWith(STORAGE_PREFIX))
        .map((name) => [name, parseJson(storage.getItem(name)) as Entry] as const);
      this.#known = new Map([...stored, ...this.#unsaved]);
    } catch {
      // The storage is missing or blocked.
    }
    for (const [name, entry] of this.#known)
      if (!(typeof entry?.key === "string" && entry.endsAt > Date.now())) this.#write(name);
    return this.#known;
  }

  /** Without an entry, deletes. */
  #write(name: string, entry?: Entry): void {
    this.#unsaved.delete(name);
    if (entry) this.#known.set(name, entry);
    else this.#known.delete(name);
    try {
      if (entry) this.#storage().setItem(name, JSON.stringify(entry));
      else this.#storage().removeItem(name);
    } catch {
      if (entry) this.#unsaved.set(name, entry);
    }
  }
}

/**
 * Resolves once this tab alone may make the key of that name. The lock is released by a timer, because a write
 * to `localStorage` reaches other tabs later than a lock does. Where locks are missing, refused or stuck,
 * the request goes on without one.
 */
async function lockBriefly(name: string): Promise<void> {
  const locks = (globalThis as Browser).navigator?.locks;
  if (!locks) return;
  const granted = new Promise<void>((resolve) => {
    const hold = (): Promise<unknown> => {
      resolve();
      return within(LOCK_HOLD_MS);
    };
    locks.request(name, hold).catch(() => resolve());
  });
  await within(LOCK_TIMEOUT_MS, undefined, () => granted);
}
