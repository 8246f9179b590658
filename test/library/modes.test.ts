// The store under "observe" and "off". What the ledger does is in test/ledger/suite/modes.ts.
import { describe, expect, test, vi } from "vitest";
import { claimOf, memoryStore } from "../../src/dedupe/index.js";
import { until } from "../support/until.js";
import { deferred, guarded } from "./harness.js";

const SDL = `type Mutation {
  signUp(email: String): Json @dedupe(keys: ["email"])
  order(item: String): Json @dedupe(onDuplicate: REPLAY, idempotency: OPTIONAL)
  pay(item: String): Json @dedupe(idempotency: REQUIRED)
}`;
const start = (options = {}) =>
  guarded(SDL, {
    mode: (_field, { mode }) => mode ?? "observe",
    idempotencyKey: ({ key }) => key,
    ...options,
  });
const ENFORCE = { mode: "enforce" };
const SIGN_UP = 'signUp(email: "a")';

describe("under observe", () => {
  test("a duplicate runs and is reported, and the first call's keys and result stand", async () => {
    const { call, events } = start();
    const answers = [];
    for (const field of [SIGN_UP, SIGN_UP, "order", "order"]) answers.push(await call(field));

    expect([answers, events("succeeded").length]).toEqual([[1, 2, 3, 4], 4]);
    expect(events("observed")).toMatchObject([
      { field: "Mutation.signUp", would: "reject", code: "DUPLICATE", key: ["email"] },
      { field: "Mutation.order", would: "replay" },
    ]);
    expect([await call(SIGN_UP, ENFORCE), await call("order", ENFORCE)]).toEqual(["DUPLICATE", 3]);
  });

  test("a call does not wait for a running one, and its failure leaves that one's keys alone", async () => {
    const { call, hold, events } = start();
    await hold("order");
    await hold(SIGN_UP);

    expect([await call("order"), await call(SIGN_UP, { resolve: () => new Error("no") })]).toEqual([3, "no"]);
    expect(events("observed")).toMatchObject([
      { would: "wait" },
      { would: "reject", code: "DUPLICATE_IN_PROGRESS" },
    ]);
    expect(await call(SIGN_UP, ENFORCE)).toBe("DUPLICATE_IN_PROGRESS");
  });

  test.each([
    ["CALLER_REQUIRED", "order", { caller: undefined }],
    ["BAD_USER_INPUT", "order", { key: "" }],
    ["IDEMPOTENCY_KEY_REQUIRED", "pay", {}],
    ["IDEMPOTENCY_KEY_MISMATCH", 'pay(item: "other")', { key: "k" }],
  ])("a call that would get %s runs", async (code, field, context) => {
    const onReject = vi.fn();
    const { call, events } = start({ onReject });
    await call("pay", { key: "k" });

    expect([await call(field, context), onReject.mock.calls]).toEqual([2, []]);
    expect(events("observed")).toMatchObject([{ would: "reject", code }]);
    expect(await call(field, { ...context, ...ENFORCE })).toBe(code);
  });

  test("a call runs although the store is full, or closed, or the caller hook throws", async () => {
    const full = start({ store: memoryStore({ maxBytes: 400 }) });
    await full.call(SIGN_UP, { resolve: () => "first" });
    full.runs.length = 0;
    const closed = start();
    await closed.dedupe.close();
    const broken = start({ caller: ({ user }) => user.id });

    for (const { call } of [full, closed, broken]) expect(await call("order")).toBe(1);
    for (const { events } of [full, closed])
      expect(events("observed")).toMatchObject([{ code: "DEDUPE_UNAVAILABLE" }]);
    expect(broken.events("warning").at(-1)).toMatchObject({ code: "HOOK_FAILED" });
  });
});

test("under off every call runs, with its claim, and the store is not used", async () => {
  const { call, events } = start({ mode: "off", store: memoryStore({ maxBytes: 400 }) });
  const resolve = (_args, info) => claimOf(info).idempotencyKey;

  expect([await call(SIGN_UP), await call(SIGN_UP), await call("pay", { caller: undefined })]).toEqual([
    1, 2, 3,
  ]);
  expect(await call("pay", { key: "k", resolve })).toMatch(/^[\w-]{43}$/);
  expect(events("observed", "storeError")).toEqual([]);
});

test.each(["observe", "off"])("under %s, authorize still refuses", async (mode) => {
  const { call, runs } = start({ mode, authorize: () => Promise.reject(new Error("Forbidden")) });
  expect([await call("order"), runs]).toEqual(["Forbidden", []]);
});

test.each([
  ["throws", () => JSON.parse("")],
  ["returns something else", () => "Observe"],
  ["is async", () => Promise.reject(new Error("later"))],
])("a mode function that %s enforces the call, and is asked once", async (_name, answer) => {
  const mode = vi.fn(answer);
  const { call, events } = start({ mode });

  expect([await call(SIGN_UP), await call(SIGN_UP)]).toEqual([1, "DUPLICATE"]);
  expect(mode.mock.calls).toEqual(Array(2).fill(["Mutation.signUp", { caller: "ann" }]));
  expect(events("warning").filter(({ code }) => code === "HOOK_FAILED")).toHaveLength(2);
});

test("a guest gets CALLER_REQUIRED before any key of theirs is read", async () => {
  const { call } = start({ mode: "enforce", idempotencyKey: ({ session }) => session.key });
  for (const session of [undefined, { key: "" }])
    expect(await call("order", { caller: undefined, session })).toBe("CALLER_REQUIRED");
});

describe("with a store that does not answer", () => {
  /** Each operation waits until the test lets it through. */
  function startStalled() {
    const store = memoryStore();
    const gates = { acquire: deferred(), settle: deferred() };
    for (const [name, gate] of Object.entries(gates)) {
      const operation = store[name].bind(store);
      store[name] = (...args) => gate.promise.then(() => operation(...args));
    }
    return { ...start({ store }), gates };
  }

  test("an observed call is answered, and its keys and its duplicates are handled later", async () => {
    const { call, events, gates, dedupe } = startStalled();
    expect([await call(SIGN_UP), await call(SIGN_UP), events("observed")]).toEqual([1, 2, []]);

    gates.acquire.resolve();
    const closed = vi.fn();
    const closing = dedupe.close().then(closed);
    await until(() => events("observed").length === 1);
    expect(closed).not.toHaveBeenCalled();
    gates.settle.resolve();
    await closing;
    expect(await dedupe.inspect("Mutation.signUp", { email: "a" })).toMatchObject([{ state: "kept" }]);
  });

  test("a result is stored as the resolver returned it, though the app changes it before the grant", async () => {
    const { call, gates } = startStalled();
    const order = await call("order", { resolve: () => ({ cents: 1800 }) });
    order.cents /= 100;
    gates.acquire.resolve();
    gates.settle.resolve();

    expect(await call("order", ENFORCE)).toEqual({ cents: 1800 });
  });

  test("a grant that comes while the resolver runs is used", async () => {
    const { call, hold, gates } = startStalled();
    const first = await hold(SIGN_UP);
    gates.acquire.resolve();
    gates.settle.resolve();

    expect(await call(SIGN_UP, ENFORCE)).toBe("DUPLICATE_IN_PROGRESS");
    expect([await first.fail(), await call(SIGN_UP, ENFORCE)]).toEqual(["failed", 2]);
  });
});

describe("a guest under a wildcard", () => {
  const GUEST = { caller: undefined };
  const startWildcard = (rule = {}) =>
    guarded("type Mutation { forgot(email: String): Json }", {
      mode: (_field, { mode }) => mode ?? "observe",
      rules: { "Mutation.*": rule },
    });

  test.each([{}, { ttlMs: 60_000, onDuplicate: "REPLAY" }, { ttlMs: 60_000, scope: "GLOBAL" }])(
    "of %o is observed by its arguments alone, and stands in nobody's way",
    async (rule) => {
      const { call, events } = startWildcard(rule);
      for (const email of ["a", "b", "a", "a"]) await call(`forgot(email: "${email}")`, GUEST);

      expect(events("observed")).toMatchObject(
        Array(2).fill({ guest: true, would: "reject", code: "DUPLICATE" }),
      );
      expect(await call('forgot(email: "a")', { ...GUEST, ...ENFORCE })).toBe(5);
      expect([await call('forgot(email: "a")', ENFORCE), events("observed").length]).toEqual([6, 2]);
    },
  );

  test("is the only one whose events say so", async () => {
    const { call, events } = startWildcard();
    await Promise.all([call("forgot"), call("forgot")]);

    expect(events("observed").map(({ guest }) => guest)).toEqual([undefined]);
  });
});
