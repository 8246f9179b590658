// The rules of idempotentFetch. Its `fetch` option plays the network, and the clock is the test's.
import { once } from "node:events";
import { createServer } from "node:http";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { idempotentFetch } from "../../src/dedupe/client.js";

const ENDPOINT = "http://127.0.0.1/graphql";
const HOUR_MS = 3_600_000;
const QUERY = "mutation Order($cart: Cart) { order(cart: $cart) }";

const ok = () => Response.json({ data: { order: 1 } });
const status = (code, headers?) => () => new Response("no", { status: code, headers });
const error = (extensions) => () => Response.json({ data: { order: null }, errors: [{ extensions }] });
const lost = () => Promise.reject(new TypeError("lost"));
const hang = () => new Promise(() => {});
const post = (body) => ({ method: "POST", body: JSON.stringify(body) });

function webStorage() {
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
function page(options = {}, answers = []) {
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
  const send = (variables = {}, init = {}) =>
    orders(ENDPOINT, { ...post({ query: QUERY, variables }), ...init });
  /** Runs a call to its end, and gives the key of its last try. */
  const keyOf = async (variables?) => (await settle(send(variables))) && tries.at(-1).key;
  return { orders, tries, answers, send, keyOf };
}

/** Skips every wait, and gives the call's response or error. */
async function settle(call) {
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

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  // Node 24 has real locks, and one that waits for this clock would stay held after its test.
  vi.stubGlobal("navigator", undefined);
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

describe("which requests", () => {
  test.each([
    [{ operationName: "Order", extensions: { persistedQuery: {} } }],
    [{ query: `# mutation Other\n\ufeffmutation,Order{ order }` }],
    [{ query: 'fragment F on T { a(b: "} query X") } mutation Order { ...F }', operationName: null }],
  ])("%j gets a key", async (body) => {
    const { orders, tries } = page();
    await orders(ENDPOINT, post(body));
    expect(tries[0].key).toMatch(/^[0-9a-f]{32}$/);
  });

  test.each([
    [post({ query: "mutation Orders { order }" })],
    [post({ query: '{ a(b: """ } mutation Order """) }' })],
    [post({ query: `${QUERY} query Other { a }`, operationName: "Other" })],
    [post([{ query: "{ a }" }, null])],
    [{ method: "POST", body: "not JSON" }],
    [undefined],
  ])("%j passes untouched, and is not retried", async (init) => {
    const { orders, tries } = page({ user: () => undefined }, [status(503)]);
    expect((await orders(ENDPOINT, init)).status).toBe(503);
    expect(tries).toHaveLength(1);
    expect(tries[0].init).toBe(init);
  });

  test("a Request keeps its headers and its body on every try", async () => {
    const { orders, tries } = page({}, [lost]);
    const init = { ...post({ query: QUERY }), headers: { authorization: "ada" } };
    await settle(orders(new Request(ENDPOINT, init)));
    const sent = tries.map(({ init, headers, key }) => [init.body, headers.get("authorization"), key]);
    expect(sent).toEqual(Array(2).fill([init.body, "ada", tries[0].key]));
  });

  test("one that cannot be protected is an error, and is not sent", async () => {
    const { orders, tries } = page();
    const upload = new FormData();
    upload.set("operations", JSON.stringify({ query: QUERY }));
    for (const [url, init] of [
      [ENDPOINT, post([{ query: "{ a }" }, { query: QUERY }])],
      [ENDPOINT, { method: "POST", body: upload }],
      [ENDPOINT, { method: "POST", body: QUERY }],
      [new Request(ENDPOINT, { method: "POST", body: upload })],
      [`${ENDPOINT}?operationName=Order`],
    ])
      await expect(orders(url, init)).rejects.toThrow("Order must be sent alone in a JSON body");
    expect(tries).toEqual([]);
    for (const id of [undefined, null, "", Number.NaN, {}, Promise.resolve("ada")])
      await expect(page({ user: () => id }).send()).rejects.toThrow("Order needs a user");
  });

  test.each([
    { operations: "Order" },
    { operations: ["mutation Order"] },
    { user: "ada" },
    { ignore: "note" },
    { tries: 0 },
    { keepMs: -1 },
    { timeoutMs: Number.POSITIVE_INFINITY },
  ])("the option %j is refused by name", (options) => {
    expect(() => page(options)).toThrow(`idempotentFetch: ${Object.keys(options)[0]} must`);
  });

  test("it can be the global fetch", async () => {
    const original = vi.fn(async () => ok());
    vi.stubGlobal("fetch", original);
    vi.stubGlobal("fetch", idempotentFetch({ operations: ["Order"], user: () => 0 }));
    await fetch(ENDPOINT, post({ query: QUERY }));
    expect(original).toHaveBeenCalledOnce();
  });
});

describe("the key", () => {
  test("belongs to one user, operation and set of variables, in any order and less the ignored", async () => {
    let user = "ada";
    const { orders, tries, keyOf } = page({
      user: () => user,
      ignore: ["cart.items.at"],
      isPending: () => true,
    });
    const first = await keyOf({ cart: { items: [{ sku: "a", at: 1 }, { sku: "b" }], at: 1 } });
    const same = { cart: { at: 1, items: [{ at: 2, sku: "a" }, { sku: "b" }] } };
    expect(await keyOf(same)).toBe(first);
    await keyOf({ cart: { ...same.cart, at: 2 } });
    await keyOf({ cart: { ...same.cart, items: same.cart.items.toReversed() } });
    await orders(ENDPOINT, post({ operationName: "Gift", variables: same }));
    user = "bob";
    await keyOf(same);
    expect(new Set(tries.map(({ key }) => key)).size).toBe(5);
  });

  test.each([
    ["data", ok],
    ["DUPLICATE", error({ code: "DUPLICATE" })],
    ["IDEMPOTENCY_KEY_MISMATCH", error({ code: "IDEMPOTENCY_KEY_MISMATCH" })],
  ])("ends 30 seconds after its first final answer: %s", async (_, answer) => {
    const { keyOf } = page({}, [answer]);
    const key = await keyOf();
    vi.advanceTimersByTime(29_999);
    expect(await keyOf()).toBe(key);
    vi.advanceTimersByTime(1);
    expect(await keyOf()).not.toBe(key);
  });

  test.each([
    ["a lost response", lost],
    ["another error", error({ code: "INTERNAL_SERVER_ERROR" })],
    ["a proxy's page", status(200)],
    ["a pending payment", () => Response.json({ data: { order: "pending" } })],
  ])("after %s, outlasts a reset and other orders, and ends after 23 hours", async (_, answer) => {
    const isPending = ({ data }) => data.order === "pending";
    const { orders, keyOf, answers } = page({ tries: 1, isPending }, [answer]);
    const key = await keyOf();
    orders.reset();
    await keyOf({ cart: "other" });
    vi.advanceTimersByTime(23 * HOUR_MS - 1);
    answers.push(answer);
    expect(await keyOf()).toBe(key);
    vi.advanceTimersByTime(1);
    expect(await keyOf()).not.toBe(key);
  });

  test("once answered, ends at a reset, or when other variables succeed", async () => {
    const { orders, keyOf, answers } = page();
    const first = await keyOf();
    answers.push(error({ code: "DUPLICATE" }));
    await keyOf({ cart: "refused" });
    await orders(ENDPOINT, post({ operationName: "Gift" }));
    expect(await keyOf()).toBe(first);
    await keyOf({ cart: "other" });
    const second = await keyOf();
    orders.reset();
    expect(new Set([first, second, await keyOf()]).size).toBe(3);
  });

  test("a late answer to an ended key does not end the key after it", async () => {
    let answerLate: (response: Response) => void;
    const late = new Promise((resolve) => {
      answerLate = resolve;
    });
    const { send, keyOf } = page({}, [() => late]);
    const slow = send();
    await send();
    const next = await keyOf({ cart: "next" });
    answerLate(ok());
    await slow;
    expect(await keyOf({ cart: "next" })).toBe(next);
  });

  test("is shared through the storage, which holds no variable and no user, and is left clean", async () => {
    const storage = webStorage();
    storage.setItem("theirs", "kept");
    storage.setItem("graphql-dedupe:damaged", "{");
    const [first, second] = [page({ storage }), page({ storage })];
    expect(await second.keyOf({ cart: "private" })).toBe(await first.keyOf({ cart: "private" }));
    expect([...storage.items].join()).not.toMatch(/private|\bada\b/);
    first.orders.reset();
    expect([...storage.items]).toEqual([["theirs", "kept"]]);
  });

  test.each(["setItem", "getItem", "key"])(
    "is kept in memory when the storage's %s fails",
    async (method) => {
      const storage = Object.assign(webStorage(), { [method]: () => JSON.parse("") });
      const { orders, keyOf } = page({ storage });
      const key = await keyOf();
      expect(await keyOf()).toBe(key);
      orders.reset();
      expect(await keyOf()).not.toBe(key);
    },
  );

  test.each([
    ["refused", () => Promise.reject(new Error("SecurityError"))],
    ["stuck", hang],
  ])("is made even if the browser's lock is %s", async (_, request) => {
    vi.stubGlobal("navigator", { locks: { request } });
    expect(await page().keyOf()).toMatch(/^[0-9a-f]{32}$/);
  });
});

describe("retries", () => {
  test.each([
    ["a network error", lost, 125],
    ["a hung request", hang, 8000],
    ["a hung body", () => new Response(new ReadableStream()), 8000],
    ["a 502", status(502), 125],
    ["a 429 with seconds", status(429, { "retry-after": "7" }), 7000],
    [
      "a 503 with a date",
      () => status(503, { "retry-after": new Date(Date.now() + 61_000).toUTCString() })(),
      60_000,
    ],
    ["a retryable error", error({ retryable: true, retryAfterMs: 3000 }), 3000],
  ])("%s is retried with the same key, and not too soon", async (_, answer, leastMs) => {
    const { send, tries } = page({}, [answer]);
    expect(await (await settle(send())).json()).toEqual({ data: { order: 1 } });
    expect(tries.map(({ key }) => key)).toEqual([tries[0].key, tries[0].key]);
    expect(tries[1].at - tries[0].at).toBeGreaterThanOrEqual(leastMs);
  });

  test.each([
    ["a 400", status(400)],
    ["a final error", error({ code: "BAD_USER_INPUT", retryable: false })],
    ["a wait that the key would not outlive", status(503, { "retry-after": "86400" })],
  ])("%s is not retried", async (_, answer) => {
    const { send, tries } = page({}, [answer]);
    expect(await (await settle(send())).text()).toBe(await answer().text());
    expect(tries).toHaveLength(1);
  });

  test("the caller gets the sixth try's response or error, and no timer is left", async () => {
    const { send, tries } = page({}, [
      ...Array(5).fill(lost),
      status(503),
      ...Array(5).fill(status(503)),
      hang,
    ]);
    expect((await settle(send())).status).toBe(503);
    expect((await settle(send())).name).toBe("TimeoutError");
    expect([tries.length, tries[11].init.signal.aborted, vi.getTimerCount()]).toEqual([12, true, 0]);
  });

  test.each([
    ["a try", hang],
    ["a wait", lost],
  ])("the caller's signal ends %s, and the key stays", async (_, answer) => {
    const { send, tries, keyOf } = page({}, [answer]);
    const controller = new AbortController();
    const call = send({}, { signal: controller.signal });
    await new Promise(setImmediate);
    controller.abort("left");
    await expect(call).rejects.toBe("left");
    expect([tries.length, tries[0].init.signal.aborted]).toEqual([1, true]);
    expect(await keyOf()).toBe(tries[0].key);
  });

  test("they stop when the user changes, or the computer has slept past the key's end", async () => {
    let user = "ada";
    for (const change of [() => vi.setSystemTime(Date.now() + 23 * HOUR_MS), () => (user = "bob")]) {
      const { send, tries } = page({ user: () => user }, [lost]);
      const call = send();
      await new Promise(setImmediate);
      change();
      expect([(await settle(call)).message, tries.length]).toEqual(["lost", 1]);
    }
  });

  test("a garbage collection loses neither the timeout nor the response's body", async () => {
    vi.useRealTimers();
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    let requests = 0;
    const server = createServer((_, response) =>
      ++requests === 1 ? collect() : response.end('{"data":{}}'),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    const orders = idempotentFetch({ operations: ["Order"], user: () => "ada", timeoutMs: 1000 });
    const init = { ...post({ query: QUERY }), signal: new AbortController().signal };
    const response = await orders(`http://127.0.0.1:${server.address().port}`, init);
    collect();
    await new Promise((resolve) => setTimeout(resolve));
    expect(await response.json()).toEqual({ data: {} });
  });
});

test("it imports nothing, and is about 3 KB minified and gzipped", async () => {
  vi.useRealTimers();
  const entry = { entryPoints: ["src/dedupe/client.ts"], format: "esm" as const };
  const { outputFiles, metafile } = await build({
    ...entry,
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs)).toEqual(entry.entryPoints);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(3200);
});
