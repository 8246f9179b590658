import { once } from "node:events";
import { createServer } from "node:http";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { idempotentFetch } from "../../../src/dedupe/client.js";
import {
  CART,
  ENDPOINT,
  error,
  HOUR_MS,
  hang,
  json,
  lost,
  ORDER,
  page,
  post,
  settle,
  status,
  useTestClock,
  webStorage,
} from "./page.js";

useTestClock();

describe("retries", () => {
  test.each([
    ["a network error", lost, 125],
    ["a hung request", hang, 8000],
    ["a hung body", () => new Response(new ReadableStream()), 8000],
    ["a body that ends early", () => new Response('{"data":{"ord'), 125],
    ["an empty JSON body", () => new Response("", { headers: { "content-type": "application/json" } }), 125],
    ["a 502", status(502), 125],
    ["a gateway's GraphQL error", json({ errors: [{ message: "No upstream" }] }, { status: 503 }), 125],
    [
      "a retryable error under HTTP 500",
      json({ data: null, errors: [{ extensions: { retryable: true } }] }, { status: 500 }),
      125,
    ],
    ["a wait of 30 seconds", status(503, { "retry-after": "30" }), 30_000],
    ["a 429 with seconds", status(429, { "retry-after": "7" }), 7000],
    [
      "a 503 with a date",
      () => status(503, { "retry-after": new Date(Date.now() + 21_000).toUTCString() })(),
      20_000,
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
    ["a proxy's page", status(200)],
    ["a wait of over 30 seconds", status(503, { "retry-after": "31" })],
    ["such a wait in an error", error({ retryable: true, retryAfterMs: 3_600_000 })],
    [
      "a resolver's error under HTTP 500",
      json({ data: null, errors: [{ message: "No mail" }] }, { status: 500 }),
    ],
    ["one with only a path", json({ errors: [{ path: ["order"] }] }, { status: 503 })],
    ["one that says so", json({ errors: [{ extensions: { retryable: false } }] }, { status: 500 })],
    [
      "a failure beside a retryable error",
      json({ data: null, errors: [{ path: ["a"] }, { extensions: { retryable: true } }] }),
    ],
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
    const call = send(CART, { signal: controller.signal });
    await new Promise(setImmediate);
    controller.abort("left");
    await expect(call).rejects.toBe("left");
    expect([tries.length, tries[0].init.signal.aborted]).toEqual([1, true]);
    expect(await keyOf()).toBe(tries[0].key);
  });

  test("they stop when the user changes, or the computer has slept for 5 minutes", async () => {
    let user = "ada";
    for (const change of [() => vi.setSystemTime(Date.now() + 300_000), () => (user = "bob")]) {
      const { send, tries } = page({ user: () => user }, [lost]);
      const call = send();
      await new Promise(setImmediate);
      change();
      expect([(await settle(call)).message, tries.length]).toEqual(["lost", 1]);
    }
  });

  test("they end long before the server forgets a failure, however many are allowed", async () => {
    const { send, tries } = page({ tries: 1000 }, Array(1000).fill(lost));
    await settle(send());
    expect(tries.at(-1).at - tries[0].at).toSatisfy((ms) => ms > 280_000 && ms < 300_000);
  });

  test("they end with a stored key's 23 hours", async () => {
    const { send, tries } = page({}, [status(400), lost]);
    await settle(send());
    vi.advanceTimersByTime(23 * HOUR_MS - 100);
    expect([(await settle(send())).message, tries.length]).toEqual(["lost", 2]);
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
    const init = { ...post(ORDER), signal: new AbortController().signal };
    const response = await orders(`http://127.0.0.1:${server.address().port}`, init);
    collect();
    await new Promise((resolve) => setTimeout(resolve));
    expect(await response.json()).toEqual({ data: {} });
  });
});

describe("a click", () => {
  const earlierCallFailed = error({ code: "EARLIER_CALL_FAILED", retryable: false });
  const codeOf = async (call) => (await (await settle(call)).json()).errors?.[0].extensions.code;

  test("after another's failure goes on at once, under the same key and an id that its retries keep", async () => {
    const storage = webStorage();
    const { send, tries } = page({ storage, tries: 2 }, [
      earlierCallFailed,
      lost,
      earlierCallFailed,
      earlierCallFailed,
    ]);
    expect(await codeOf(send())).toBe("EARLIER_CALL_FAILED");
    expect(await codeOf(send())).toBeUndefined();
    const [key, first, , , second] = tries.map((sent) => sent.key);
    expect(tries.map((sent) => sent.key)).toEqual([key, first, first, key, second]);
    for (const sent of [first, second]) expect([sent.split(";")[0], sent.length]).toEqual([key, 256]);
    expect([first === second, tries[1].at - tries[0].at]).toEqual([false, 0]);
    expect([...storage.items].join()).not.toContain(";");
  });

  test.each([lost, hang, status(502), error({ retryable: true })])(
    "stops at a failure that may be its own: %#",
    async (first) => {
      const { send, tries } = page({}, [first, earlierCallFailed]);
      expect([await codeOf(send()), tries.length]).toEqual(["EARLIER_CALL_FAILED", 2]);
    },
  );

  test("does not pass off a 0.3 server's refusal of its id as bad input", async () => {
    const message = "The idempotency key must be a string of 1 to 255 characters.";
    const refusal = json({ data: null, errors: [{ message, extensions: { code: "BAD_USER_INPUT" } }] });
    expect(await codeOf(page({}, [earlierCallFailed, refusal]).send())).toBe("EARLIER_CALL_FAILED");
  });

  test("is shared by equal calls that overlap, and each gets a response of its own", async () => {
    const { send, tries } = page({ ignore: ["at"] }, [lost]);
    const calls = [send({ ...CART, at: 1 }), send({ at: 2, ...CART })];
    await new Promise(setImmediate);
    const responses = await settle(Promise.all([...calls, send()]));
    expect(await Promise.all(responses.map((response) => response.json()))).toEqual(
      Array(3).fill({ data: { order: 1 } }),
    );
    expect(tries).toHaveLength(2);
  });

  test("is not shared with other variables, another intent, another document or another server", async () => {
    let cart = 7;
    const { orders, send, tries } = page({ intent: () => cart });
    const calls = [
      send(),
      send({ cart: "other" }),
      orders(ENDPOINT, post({ ...ORDER, query: "mutation Order { other }" })),
      orders("http://127.0.0.1/other", post(ORDER)),
    ];
    cart = 8;
    await Promise.all([...calls, send()]);
    expect(tries).toHaveLength(5);
  });

  test("goes on when one of its callers aborts", async () => {
    const { send, tries } = page({}, [lost]);
    const controller = new AbortController();
    const [left, stayed] = [send(CART, { signal: controller.signal }), send()];
    controller.abort("left");
    await expect(left).rejects.toBe("left");
    expect([(await settle(stayed)).status, tries.length]).toEqual([200, 2]);
  });
});
