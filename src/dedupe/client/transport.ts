// The `fetch` underneath. The global one is read at each call, so that mocks and tracers that come later apply.
// But `idempotentFetch` may have been made the global one, and a tracer may have wrapped that. What it sends then comes back
// to it, and must go on to the `fetch` that was global when it was made.
import { isObject } from "./json.js";

export type FetchInput = Parameters<typeof fetch>[0];
export type Send = (input: FetchInput, init?: RequestInit) => Promise<Response>;

export const KEY_HEADER = "Idempotency-Key";
/** This many equal requests, all unanswered, are taken for one that is going round in a loop. */
const LOOP_LENGTH = 50;

export const requestIn = (input: FetchInput): Request | undefined =>
  typeof input === "object" && "clone" in input ? input : undefined;

export const urlOf = (input: FetchInput): string => requestIn(input)?.url ?? `${input}`;

export const headersOf = (input: FetchInput, init?: RequestInit): Headers =>
  new Headers(init?.headers ?? requestIn(input)?.headers);

/** What is equal in equal requests. A body that is not text stands for itself, since many uploads go to one URL. */
const contentOf = (input: FetchInput, init?: RequestInit): unknown =>
  isObject(init?.body) ? init.body : `${urlOf(input)} ${init?.body}`;

export class Transport {
  readonly #given: Send | undefined;
  readonly #original: Send = globalThis.fetch;
  /** A global `fetch` that is known to lead back here. */
  #looping: Send | undefined;
  #isSending = false;
  /** How many requests a later global `fetch` has yet to answer: tries by their key, and others by their content. */
  readonly #unanswered = new Map<unknown, number>();

  constructor(given: Send | undefined) {
    this.#given = given;
  }

  /** `key` is given for a try of a protected request. */
  async send(input: FetchInput, init?: RequestInit, key?: string): Promise<Response> {
    const global = globalThis.fetch === this.#looping ? this.#original : globalThis.fetch;
    const send = this.#given ?? global;
    if (globalThis.fetch === this.#original || send === this.#original) return send(input, init);

    const id = key ?? contentOf(input, init);
    this.#count(id, 1);
    try {
      return await this.#whileSending(() => send(input, init));
    } finally {
      this.#count(id, -1);
    }
  }

  /** If this call is one that `send` made, sends it on. */
  forwardIfOwn(input: FetchInput, init?: RequestInit): Promise<Response> | undefined {
    if (this.#unanswered.size === 0) return undefined;
    // Most tracers call on at once. One that awaits first may also copy the request, which is then known by what it holds.
    const isOwn =
      this.#isSending ||
      this.#unanswered.has(headersOf(input, init).get(KEY_HEADER) ?? "") ||
      (!this.#given && (this.#unanswered.get(contentOf(input, init)) ?? 0) >= LOOP_LENGTH);
    if (!isOwn) return undefined;
    this.#looping = globalThis.fetch;
    // A browser's `fetch` refuses to be called as a method of another object.
    const original = this.#original;
    return original(input, init);
  }

  #whileSending(send: () => Promise<Response>): Promise<Response> {
    this.#isSending = true;
    try {
      return send();
    } finally {
      this.#isSending = false;
    }
  }

  #count(id: unknown, change: number): void {
    const count = (this.#unanswered.get(id) ?? 0) + change;
    if (count > 0) this.#unanswered.set(id, count);
    else this.#unanswered.delete(id);
  }
}
