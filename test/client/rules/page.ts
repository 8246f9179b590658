// A page for the rules of idempotentFetch. Its `fetch` option plays the network, and the clock is the test's.
import { afterEach, beforeEach, vi } from "vitest";
import { idempotentFetch } from "../../../src/dedupe/client.js";

export const ENDPOINT = "http://127.0.0.1/graphql";
export const HOUR_MS = 3_600_000;
export const QUERY = "mutation Order($cart: Cart) { order(cart: $cart) }";
export const CART = { cart: "tea" };
export const ORDER = { query: QUERY, variables: CART };
export const RANDOM_KEY = /^once:[0-9a-f]{32}$/;

export const json = (body, init?) => () => Response.json(body, init);
export const ok = () => Response.json({ data: { order: 1 } });
export const status = (code, headers?) => () => new Response("no", { status: code, headers });
export const error = (extensions) => () => Response.json({ data: { order: null }, errors: [{ extensions }] });
export const lost = () => Promise.reject(new TypeError("lost"));
export const hang = () => new Promise(() => {});
export const post = (body) => ({ method: "POST", body: JSON.stringify(body) });

export function webStorage() {
  const items = new Map<string, string>();
  return {
    items,
    get length() {
      return items.size;
    },
    key: (index) => [...items.keys()][index] ?? null,
    getItem: (name) => items.get(name) ?? null,
    setItem: (name, value) => void items.set(name, value),
    removeItem: (name) => void items.delete(name),
  };
}

/** A page whose tries get `answers` in turn, and then successes. */
export function page(options = {}, answers = []) {
  const tries = [];
  const orders = idempotentFetch({
    operations: ["Order", "Gift"],
    user: () => "ada",
    async fetch(input, init) {
      const headers = new Headers(init?.headers);
      tries.push({ input, init, headers, key: headers.get("Idempotency-Key"), at: Date.now() });
      return (answers.shift() ?? ok)();
    },
    ...options,
  });
  const send = (variables = CART, init = {}) =>
    orders(ENDPOINT, { ...post({ query: QUERY, variables }), ...init });
  /** Runs a call to its end, and gives the key of its last try. */
  const keyOf = async (variables?) => (await settle(send(variables))) && tries.at(-1).key;
  return { orders, tries, answers, send, keyOf };
}

/** Skips every wait, and gives the call's response or error. */
export async function settle(call) {
  let outcome: unknown;
  const done = (value) => {
    outcome = value;
  };
  call.then(done, done);
  for (;;) {
    await new Promise(setImmediate);
    if (outcome) return outcome;
    vi.advanceTimersToNextTimer();
  }
}

export function useTestClock() {
  beforeEach(() => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    // Node 24 has real locks, and one that waits for this clock would stay held after its test.
    vi.stubGlobal("navigator", undefined);
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.unstubAllGlobals();
  });
}
