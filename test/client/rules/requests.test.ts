import { describe, expect, onTestFinished, test, vi } from "vitest";
import { idempotentFetch } from "../../../src/dedupe/client.js";
import {
  CART,
  ENDPOINT,
  lost,
  ORDER,
  ok,
  page,
  post,
  QUERY,
  RANDOM_KEY,
  settle,
  status,
  useTestClock,
} from "./page.js";

useTestClock();

const OTHER_API = "http://127.0.0.1/api";
const LARGE = "é".repeat(500_000);

describe("which requests", () => {
  test.each([
    [{ operationName: "Order", extensions: { persistedQuery: {} } }],
    [{ query: `# mutation Other\n\ufeffmutation,Order{ order }` }],
    [{ query: 'fragment F on T { a(b: "} query X") } mutation Order { ...F }', operationName: null }],
  ])("%j gets a key", async (body) => {
    const { orders, tries } = page();
    await orders(ENDPOINT, post({ ...body, variables: CART }));
    expect(tries[0].key).toMatch(RANDOM_KEY);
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
    const init = { ...post(ORDER), headers: { authorization: "ada" } };
    await settle(orders(new Request(ENDPOINT, init)));
    const sent = tries.map(({ init, headers, key }) => [init.body, headers.get("authorization"), key]);
    expect(sent).toEqual(Array(2).fill([init.body, "ada", tries[0].key]));
  });

  test("one that cannot be protected is an error, and is not sent", async () => {
    const { orders, tries } = page();
    const upload = new FormData();
    upload.set("operations", JSON.stringify({ query: QUERY }));
    upload.set("0", new Blob([LARGE]));
    for (const [url, init] of [
      [ENDPOINT, post([{ query: "{ a }" }, { query: QUERY }])],
      [ENDPOINT, { method: "POST", body: upload }],
      [ENDPOINT, { method: "POST", body: QUERY }],
      [new Request(ENDPOINT, { method: "POST", body: upload })],
      [ENDPOINT, { method: "POST", body: new URLSearchParams({ query: QUERY }) }],
      [new Request(ENDPOINT, { method: "POST", body: new URLSearchParams({ query: QUERY }) })],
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
    { intent: "cart-1" },
    { storage: { getItem() {}, setItem() {}, removeItem() {} } },
    { storage: "local" },
    { tries: 0 },
    { keepMs: -1 },
    { timeoutMs: Number.POSITIVE_INFINITY },
  ])("the option %j is refused by name", (options) => {
    expect(() => page(options)).toThrow(`idempotentFetch: ${Object.keys(options)[0]} must`);
  });

  test.each([
    [ENDPOINT, { doc_id: "a1", variables: CART }],
    [ENDPOINT, { documentId: "a1" }],
    [ENDPOINT, { id: "a1", query: null, variables: CART }],
    [ENDPOINT, [{ query: "{ a }" }, { doc_id: "a1" }]],
    [`${ENDPOINT}?documentId=a1`, { variables: CART }],
    [OTHER_API, { doc_id: "a1", variables: {} }],
    [OTHER_API, { extensions: { persistedQuery: { sha256Hash: "a1" } } }],
  ])("a persisted request with no name is an error: %s %j", async (url, body) => {
    const { orders, tries } = page();
    await expect(orders(url, post(body))).rejects.toThrow("Send operationName beside its id");
    expect(tries).toEqual([]);
  });

  test.each([
    [ENDPOINT, post({ doc_id: "a1", operationName: "Other" })],
    [`${ENDPOINT}?documentId=a1`, undefined],
    [OTHER_API, post({ documentId: "a1" })],
    [OTHER_API, post({ documentId: "a1", variables: {}, format: "pdf" })],
    [OTHER_API, post({ id: "a1", variables: {} })],
  ])("an id that cannot be a protected mutation's passes: %s %j", async (url, init) => {
    const { orders, tries } = page();
    await orders(url, init);
    expect(tries.map((sent) => sent.init)).toEqual([init]);
  });

  test("a persisted request with its name gets a key", async () => {
    const { orders, tries } = page();
    await orders(ENDPOINT, post({ doc_id: "a1", operationName: "Order", variables: CART }));
    expect(tries[0].key).toMatch(RANDOM_KEY);
  });
});

describe("bodies", () => {
  const headers = { "content-type": "application/json" };
  const FORMS = {
    "a string": (url, text) => [url, { method: "POST", headers, body: text }],
    "a Blob": (url, text) => [url, { method: "POST", headers, body: new Blob([text]) }],
    bytes: (url, text) => [url, { method: "POST", headers, body: Buffer.from(text) }],
    "a Request": (url, text) => [new Request(url, { method: "POST", headers, body: text })],
  };

  test.each(Object.keys(FORMS))("a large order in %s gets a key, and is sent whole", async (form) => {
    const { orders, tries } = page();
    const text = JSON.stringify({ variables: { cart: LARGE }, query: QUERY });
    await orders(...FORMS[form](OTHER_API, text));
    expect(tries[0].key).toMatch(RANDOM_KEY);
    expect((await new Response(tries[0].init.body).text()) === text).toBe(true);
  });

  test.each(Object.keys(FORMS))(
    "another API's large body in %s is not parsed, and is sent whole",
    async (form) => {
      const { orders, tries } = page();
      const text = JSON.stringify({ title: "Order", rows: LARGE });
      const parse = vi.spyOn(JSON, "parse");
      onTestFinished(() => parse.mockRestore());
      await orders(...FORMS[form](OTHER_API, text));
      expect(Math.max(...parse.mock.calls.map(([parsed]) => `${parsed}`.length))).toBeLessThanOrEqual(65_536);
      expect((await new Request(tries[0].input, tries[0].init).text()) === text).toBe(true);
    },
  );

  test.each(["video/mp4", "application/json", "multipart/form-data; boundary=x"])(
    "an endless upload of %s is passed on",
    async (type) => {
      const { orders, tries } = page();
      const body = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(8192)) });
      const request = new Request(OTHER_API, {
        method: "POST",
        headers: { "content-type": type },
        body,
        duplex: "half",
      });
      await orders(request);
      expect([tries[0].input === request, request.bodyUsed]).toEqual([true, false]);
    },
  );

  test("a form with no `get`, as in React Native, is searched too", async () => {
    const { orders, tries } = page();
    const form = (fields) => ({ getAll: (name) => (name in fields ? [fields[name]] : []) });
    await orders(OTHER_API, { method: "POST", body: form({ photo: { uri: "file:///a.jpg" } }) });
    const upload = form({ operations: JSON.stringify(ORDER) });
    await expect(orders(ENDPOINT, { method: "POST", body: upload })).rejects.toThrow("must be sent alone");
    expect(tries).toHaveLength(1);
  });
});

describe("as the global fetch", () => {
  const TRACERS = {
    "calls on at once": (next) => (input, init) => next(input, { ...init }),
    "awaits first": (next) => async (input, init) => next(input, await init),
    "awaits, and makes a Request": (next) => async (input, init) => next(await new Request(input, init)),
  };

  function install(options = {}) {
    const network = vi.fn(async () => ok());
    vi.stubGlobal("fetch", network);
    vi.stubGlobal("fetch", idempotentFetch({ operations: ["Order"], user: () => 0, ...options }));
    const keys = () => network.mock.calls.map((call) => new Request(...call).headers.get("Idempotency-Key"));
    return keys;
  }

  test.each([{}, { fetch: (input, init) => fetch(input, init) }])(
    "it sends each request once: %o",
    async (options) => {
      const keys = install(options);
      await fetch(ENDPOINT, post(ORDER));
      await fetch(OTHER_API);
      expect(keys()).toEqual([expect.stringMatching(RANDOM_KEY), null]);
    },
  );

  describe.each(Object.keys(TRACERS))("inside a tracer that %s", (tracer) => {
    test.each([
      ["an order", post(ORDER), expect.stringMatching(RANDOM_KEY)],
      ["another request", post({ query: "{ a }" }), null],
    ])("%s is sent once, and from then on is traced once", async (_, init, key) => {
      const keys = install();
      const traced = vi.fn(TRACERS[tracer](fetch));
      vi.stubGlobal("fetch", traced);
      await fetch(ENDPOINT, init);
      traced.mockClear();
      await fetch(ENDPOINT, init);
      expect([keys(), traced.mock.calls.length]).toEqual([[key, key], 1]);
    });
  });

  test("a mock that is installed later gets every request", async () => {
    const keys = install();
    const orders = fetch;
    const mock = vi.fn(async () => ok());
    vi.stubGlobal("fetch", mock);
    await Promise.all([
      orders(ENDPOINT, post(ORDER)),
      ...Array.from({ length: 20 }, () => orders(OTHER_API)),
      ...Array.from({ length: 100 }, () => orders(ENDPOINT, { method: "POST", body: new FormData() })),
    ]);
    expect([keys(), mock.mock.calls.length]).toEqual([[], 121]);
  });
});
