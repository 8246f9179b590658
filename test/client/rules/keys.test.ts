import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import {
  CART,
  ENDPOINT,
  error,
  HOUR_MS,
  hang,
  json,
  lost,
  ok,
  page,
  post,
  RANDOM_KEY,
  settle,
  status,
  useTestClock,
  webStorage,
} from "./page.js";

useTestClock();

const partial = (data, path, code?) => json({ data, errors: [{ path, extensions: { code } }] });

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
    ["ATTEMPT_UNDONE", error({ code: "ATTEMPT_UNDONE" })],
    ["a child field's error", partial({ order: { id: 1, eta: null } }, ["order", "eta"])],
    ["one whose null went up a level", partial({ order: { id: 1, eta: null } }, ["order", "eta", "day"])],
    ["one in a list", partial({ order: { items: [{ id: 0, eta: null }] } }, ["order", "items", 0, "eta"])],
    ["one in a namespace", partial({ shop: { order: { id: 1, eta: null } } }, ["shop", "order", "eta"])],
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
    ["EARLIER_CALL_FAILED", error({ code: "EARLIER_CALL_FAILED" })],
    ["a failure beside another mutation", partial({ order: null, log: 1 }, ["order"])],
    ["a failure in a namespace", partial({ shop: { __typename: "Shop", order: null } }, ["shop", "order"])],
    ["an error that left no result", partial({ order: null }, ["order", "eta"])],
    [
      "a rejection in a namespace",
      partial({ shop: { id: 1, order: null } }, ["shop", "order"], "ATTEMPT_UNFINISHED"),
    ],
    [
      "a child field's error in a pending payment",
      partial({ order: { pending: true, eta: null } }, ["order", "eta"]),
    ],
    [
      "a child field's error and one with no path",
      json({ data: { order: { id: 1, eta: null } }, errors: [{ path: ["order", "eta"] }, {}] }),
    ],
    ["a pending payment", () => Response.json({ data: { order: "pending" } })],
  ])("after %s, outlasts a reset and other orders, and ends after 23 hours", async (_, answer) => {
    const isPending = ({ data }) => data.order === "pending" || data.order?.pending;
    const { orders, keyOf, answers, tries } = page({ tries: 1, isPending }, [answer, answer]);
    await keyOf();
    const [{ key }] = tries;
    answers.length = 0;
    orders.reset();
    await keyOf({ cart: "other" });
    vi.advanceTimersByTime(23 * HOUR_MS - 1);
    answers.push(lost);
    expect(await keyOf()).toBe(key);
    vi.advanceTimersByTime(1);
    expect(await keyOf()).not.toBe(key);
  });

  test("once answered, ends at a reset, or when other variables succeed", async () => {
    const { orders, keyOf, answers } = page();
    const first = await keyOf();
    answers.push(error({ code: "DUPLICATE" }));
    await keyOf({ cart: "refused" });
    await orders(ENDPOINT, post({ operationName: "Gift", variables: CART }));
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
    const storage = webStorage();
    const slow = page({ storage }, [() => late]).send();
    const { send, keyOf } = page({ storage });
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
    expect(await page().keyOf()).toMatch(RANDOM_KEY);
  });
});

describe("an intent", () => {
  test("makes the same key on every device and in every release, with no storage", async () => {
    const storage = webStorage();
    const { orders, keyOf } = page({ intent: () => "cart-7", storage });
    const key = await keyOf({});
    expect(key).toBe("once:38v6spqize0cz-1itktscnipws1");
    orders.reset();
    vi.advanceTimersByTime(48 * HOUR_MS);
    expect([await keyOf({ cart: "changed" }), storage.length]).toEqual([key, 0]);
  });

  test("gives equal variables another key for another intent, user or operation", async () => {
    let [user, cart] = ["ada", 7];
    const { orders, tries, keyOf } = page({ user: () => user, intent: () => cart });
    await keyOf();
    await orders(ENDPOINT, post({ operationName: "Gift" }));
    cart = 8;
    await keyOf();
    user = "bob";
    await keyOf();
    expect(new Set(tries.map(({ key }) => key)).size).toBe(4);
  });

  test("is asked with the variables and the name, and may be undefined", async () => {
    const intent = vi.fn();
    expect(await page({ intent, ignore: ["at"] }).keyOf({ ...CART, at: 1 })).toMatch(RANDOM_KEY);
    expect(intent.mock.calls).toEqual([[{ ...CART, at: 1 }, "Order"]]);
  });

  test.each([null, "", Number.NaN, {}, Promise.resolve(7)])("%o is an error", async (id) => {
    await expect(page({ intent: () => id }).send()).rejects.toThrow("intent() must give Order a string");
  });

  test.each([null, {}, { input: {} }, { input: { clientMutationId: 1 } }])(
    "is needed for the variables %j",
    async (variables) => {
      const { send, tries } = page({ ignore: ["input.clientMutationId"] });
      await expect(send(variables)).rejects.toThrow(/Order has no variables.*the option intent/);
      expect(tries).toEqual([]);
    },
  );

  test("takes over a stored key that has had no answer, for good, and the next intent does not", async () => {
    const storage = webStorage();
    const stored = await page({ storage, tries: 1 }, [lost]).keyOf();
    expect(await page({ storage, intent: () => 7 }, [status(400)]).keyOf()).toBe(stored);
    expect(await page({ storage, intent: () => 8 }).keyOf()).not.toBe(stored);

    const { orders, keyOf } = page({ storage, intent: () => 7 });
    expect(await keyOf()).toBe(stored);
    orders.reset();
    vi.advanceTimersByTime(HOUR_MS);
    expect(await keyOf()).toBe(stored);
  });

  test("does not take over a stored key that has had its answer", async () => {
    const storage = webStorage();
    const stored = await page({ storage }).keyOf();
    expect(await page({ storage, intent: () => 7 }).keyOf()).not.toBe(stored);
  });
});

describe("what a 0.3 page stored", () => {
  // Recorded by running the client of commit ed39bb5.
  const { items, recordedAt, calls } = JSON.parse(
    readFileSync(new URL("released-0.3.json", import.meta.url), "utf8"),
  );

  function upgraded(options = {}, answers = []) {
    vi.setSystemTime(recordedAt);
    const storage = webStorage();
    for (const [name, value] of Object.entries(items)) storage.setItem(name, value);
    return page({ storage, ...options }, answers);
  }

  test("its keys are sent as they are, each until its own end", async () => {
    const { keyOf } = upgraded();
    expect(await keyOf(calls.answered.variables)).toBe(calls.answered.key);
    vi.advanceTimersByTime(22 * HOUR_MS);
    expect(await keyOf(calls.answered.variables)).toMatch(RANDOM_KEY);
    expect(await keyOf(calls.unanswered.variables)).toBe(calls.unanswered.key);
  });

  test("its key with no answer wins over an intent, even with no variables", async () => {
    for (const { variables, key } of [calls.unanswered, calls.noVariables])
      expect(await upgraded({ intent: () => 7 }).keyOf(variables)).toBe(key);
  });

  test("its key is not retried, since the server would forget a failure under it", async () => {
    const { send, tries } = upgraded({}, [lost]);
    expect([(await settle(send(calls.unanswered.variables))).message, tries.length]).toEqual(["lost", 1]);
  });
});
