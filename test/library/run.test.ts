// `dedupe.run`. The race of a mutation, a route and a job on Redis and the ledger is in test/docs/jobs.ts.
import { expect, test, vi } from "vitest";
import { claimOf } from "../../src/dedupe/index.js";
import { guarded } from "./harness.js";

const SDL = `enum Speed { SLOW FAST }
type Mutation {
  bill(invoiceId: ID!, speed: Speed = SLOW, tags: [String!], trace: String!): Json
    @dedupe(onDuplicate: REPLAY, ignore: ["trace"], idempotency: NONE)
  pay(invoiceId: ID!, key: String!): Json @dedupe(keys: ["invoiceId"], idempotencyKey: "key")
}`;
const ANN = { caller: "ann" };
const BILL = { invoiceId: 7, tags: "new", trace: "job" };
const coded = (code: string) => ({ extensions: { code } });

test("work gets the arguments as GraphQL coerces them, so it meets the mutation's calls", async () => {
  const { dedupe, call, events } = guarded(SDL, { resolvers: { Speed: { SLOW: 1, FAST: 2 } } });
  const work = vi.fn((_info, args) => args);
  const coerced = { invoiceId: "7", speed: 1, tags: ["new"], trace: "job" };

  expect(await dedupe.run("Mutation.bill", BILL, ANN, work)).toEqual(coerced);
  expect(await call('bill(invoiceId: "7", tags: ["new"], trace: "browser")')).toEqual(coerced);
  expect(await call('bill(invoiceId: 8, trace: "browser")')).toBe(1);
  expect(await dedupe.run("Mutation.bill", { invoiceId: 8, trace: "job" }, ANN, work)).toBe(1);
  expect(work).toHaveBeenCalledOnce();
  expect(events("succeeded", "replayed").map(({ path }) => path[0])).toEqual([
    "bill",
    "answer",
    "answer",
    "bill",
  ]);
});

test("it rejects as the mutation does, and an idempotency key may come beside the arguments", async () => {
  const { dedupe, call, hold } = guarded(SDL);
  const pay = (invoiceId, idempotencyKey) =>
    dedupe.run(
      "Mutation.pay",
      { invoiceId },
      { ...ANN, idempotencyKey },
      (info) => claimOf(info).idempotencyKey,
    );
  const digest = await pay(7, "a");
  await hold('pay(invoiceId: 8, key: "b")', { caller: "bob" });

  expect(await call('pay(invoiceId: 7, key: "a")')).toBe(digest);
  await expect(pay(7, "c")).rejects.toMatchObject(coded("DUPLICATE"));
  await expect(pay(9, "a")).rejects.toMatchObject(coded("IDEMPOTENCY_KEY_MISMATCH"));
  await expect(pay(9, "")).rejects.toMatchObject(coded("BAD_USER_INPUT"));
});

test("the hooks that read a request are not asked, and the others get the context", async () => {
  const hook = vi.fn();
  const mode = vi.fn(() => "enforce");
  const hooks = { authorize: hook, caller: hook, tenant: hook, idempotencyKey: hook, onReject: hook, mode };
  const { dedupe, events } = guarded(SDL, hooks);
  const bill = (options) =>
    dedupe.run("Mutation.bill", BILL, { context: "job", ...options }, () => options.tenant);

  for (const tenant of ["acme", "globex", null]) expect(await bill({ ...ANN, tenant })).toBe(tenant);
  for (const options of [ANN, { tenant: "acme" }])
    await expect(bill(options)).rejects.toMatchObject(coded("CALLER_REQUIRED"));
  expect([hook.mock.calls, mode.mock.lastCall]).toEqual([[], ["Mutation.bill", "job"]]);
  expect(events("rejected")).toMatchObject([{ context: "job" }, { context: "job" }]);
});

test("under a wildcard, a missing caller is an error, and only null is a guest", async () => {
  const { dedupe } = guarded("type Mutation { ping(id: ID): Json }", { rules: { "Mutation.*": {} } });
  const ping = (options) => dedupe.run("Mutation.ping", {}, options, () => "pong");

  await expect(ping({})).rejects.toMatchObject(coded("CALLER_REQUIRED"));
  expect([await ping({ caller: null }), await ping({ caller: null })]).toEqual(["pong", "pong"]);
});

test("an error that work returns is thrown, and frees the keys", async () => {
  const { dedupe } = guarded(SDL);
  await expect(dedupe.run("Mutation.bill", BILL, ANN, () => new Error("no stock"))).rejects.toThrow(
    "no stock",
  );
  expect(await dedupe.run("Mutation.bill", BILL, ANN, () => "billed")).toBe("billed");
});

test.each([
  ["bill", BILL, ANN, 'Did you mean "Mutation.bill"?'],
  ["Mutation.bill", { invoiceId: 7 }, ANN, 'argument "trace" is missing'],
  ["Mutation.bill", { ...BILL, speed: "WARP" }, ANN, 'argument "speed" is invalid'],
  ["Mutation.bill", BILL, { ...ANN, idempotencyKey: "k" }, "takes no idempotency key"],
  ["Mutation.bill", BILL, { callr: "ann" }, 'unknown option "callr"'],
  ["Mutation.bill", BILL, () => {}, "run takes (field, args, options, work)"],
])("a mistake runs nothing: %#", async (field, args, options, message) => {
  const work = vi.fn();
  await expect(guarded(SDL).dedupe.run(field, args, options, work)).rejects.toThrow(message);
  expect(work).not.toHaveBeenCalled();
});
