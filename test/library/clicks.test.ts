// The server's half of idempotentFetch: after a failure, a new click runs the resolver, and an automatic retry never does.
import { GraphQLError } from "graphql";
import { describe, expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { missing } from "../support/programs.js";
import { guarded, stopClock, useRedis } from "./harness.js";

const SDL = `type Mutation {
  order(sku: String): Json @dedupe(idempotency: REQUIRED)
  seat(id: Int): Json @dedupe(keys: ["id"], idempotency: REQUIRED)
}`;
const KEY = "once:cart-1";
const laterClick = (id) => `${KEY};${id.padEnd(250, "0")}`;
const fail = () => Promise.reject(new Error("failed"));

function start(options = {}) {
  const server = guarded(SDL, { idempotencyKey: ({ key }) => key, ...options });
  return { ...server, send: (key, resolve?, field = "order") => server.call(field, { key, resolve }) };
}

function clicks(store) {
  test.each([
    ["throws", fail],
    ["returns an error", () => new Error("failed")],
    ["returns what isFailure calls a failure", () => "failed"],
  ])("a resolver that %s is not run again by a retry", async (_name, resolve) => {
    const { send, error, runs } = start({
      store: store(),
      isFailure: (result) => result === "failed",
      onReject: () => "changed",
    });
    expect(await send(KEY, resolve)).toBe("failed");

    expect((await error("order", { key: KEY })).extensions).toEqual({
      code: "EARLIER_CALL_FAILED",
      retryable: false,
    });
    expect(runs).toHaveLength(1);
  });

  test("a later click runs at once, under the same key, and its replay outranks every failure", async () => {
    const { send } = start({ store: store() });
    await send(KEY, fail);
    await send(laterClick("a"), fail);

    expect([await send(laterClick("a")), await send(laterClick("b"))]).toEqual(["EARLIER_CALL_FAILED", 3]);
    for (const key of [KEY, laterClick("a"), laterClick("c")]) expect(await send(key)).toBe(3);
  });

  test("a retry that waits for the first try gets its failure", async () => {
    const { send, hold } = start({ store: store() });
    const first = await hold("order", { key: KEY });
    const retries = [send(KEY), send(KEY)];
    await first.fail();

    expect(await Promise.all(retries)).toEqual(["EARLIER_CALL_FAILED", "EARLIER_CALL_FAILED"]);
  });

  test("a failure frees the listed keys, and counts for no other caller", async () => {
    const { send, call } = start({ store: store() });
    await send(KEY, fail, "seat(id: 1)");

    expect(await call("seat(id: 1)", { key: KEY, caller: "bob" })).toBe(2);
  });
}

describe("on the memory store", () => clicks(memoryStore));
describe.skipIf(missing("redis"))("on Redis", () => clicks(useRedis().store));

test("a retryable error, and any failure under another client's key, lets the retry run", async () => {
  const { send } = start();
  await send(KEY, () => new GraphQLError("Busy", { extensions: { retryable: true } }));
  await send("webhook-1", fail);

  expect([await send(KEY), await send("webhook-1")]).toEqual([3, 4]);
});

test("a failure is remembered for ten minutes", async () => {
  const clock = stopClock();
  const { send } = start();
  await send(KEY, fail);

  clock.advance(599_000);
  expect(await send(KEY)).toBe("EARLIER_CALL_FAILED");
  clock.advance(2000);
  expect(await send(KEY)).toBe(2);
});

test("only a text that is too long for a key has a click's id, so no stored key changes", async () => {
  const { send } = start();

  expect([await send(`${KEY};a`), await send(`${KEY};b`), await send(KEY)]).toEqual([1, 2, 3]);
  for (const key of [`other;${"0".repeat(300)}`, `once:${"0".repeat(251)};a`, `${KEY};${"0".repeat(1024)}`])
    expect(await send(key)).toBe("BAD_USER_INPUT");
});
