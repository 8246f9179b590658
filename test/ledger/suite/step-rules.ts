// Each rule of steps once. The rules live in the protocol, so one ledger for each dialect is enough.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { claimOf } from "../../../src/dedupe/index.js";
import { until } from "../../support/until.js";
import { pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { GRACE_MS } from "./rows.js";

/** A call's context whose resolver is `body(claim, info)`. */
export const running = (body) => ({ resolve: (_args, info) => body(claimOf(info), info) });

export function stepRules(rig: Rig): void {
  describe("opening an attempt", () => {
    test("is committed before the first step runs, with rows that never expire", async () => {
      const { call, unfinished } = payments(rig);
      const charge = ({ signal }) => Promise.all([unfinished(), rig.claims(), signal instanceof AbortSignal]);
      const [seen] = await call('replay(item: "tea")', { charge });

      expect(seen).toMatchObject([
        [{ steps: [{ done: false }] }],
        [{ expires_at: null, sweep_at: null }],
        true,
      ]);
    });

    test.each([
      ["once", (_claim, info) => rig.sell(info, "tea")],
      ["abandon", (claim) => claim.abandon()],
    ])("comes before a later %s, even if the step is not awaited", async (_name, end) => {
      const hasty = running(async (claim, info) => {
        const [, ending] = await Promise.allSettled([
          claim.step("charge", () => "charged"),
          end(claim, info),
        ]);
        return ending.reason ?? "ended";
      });

      expect([await rig.call(pay(), hasty), await rig.sales()]).toEqual(["ATTEMPT_UNFINISHED", []]);
    });

    test("is refused by a committed duplicate, before any step runs", async () => {
      const { call, keys, unfinished } = payments(rig);
      await rig.call(pay());

      expect(await call(pay({ card: "other", key: "new" }))).toBe("DUPLICATE");
      expect(await call(pay({ card: "other" }))).toBe("IDEMPOTENCY_KEY_MISMATCH");
      expect([keys, await unfinished()]).toEqual([[], []]);
    });

    test("counts a row that was live when the call began", async () => {
      const { server, keys } = payments(rig);
      const { call, dedupe } = server();
      const paused = await rig.hold('brief(item: "tea")');
      await call('brief(item: "tea")');
      await until(async () => (await dedupe.inspect("Mutation.brief", { item: "tea" }))[0].state === "free");

      expect(await claimOf(paused.seen).step("charge", () => "again")).toBe("charge 1");
      expect(await paused.end(rig.sell(paused.seen, "tea"))).toBe("tea #1");
      expect(keys).toHaveLength(1);
    });

    test("is refused to a call that is older than the grace", async () => {
      const paused = await rig.hold(pay());
      onTestFinished(() => void vi.useRealTimers());
      vi.setSystemTime(Date.now() + GRACE_MS + 1);

      expect(await paused.end(claimOf(paused.seen).step("charge", () => "ran"))).toBe("DEDUPE_UNAVAILABLE");
    });
  });

  describe("an open attempt", () => {
    test("stops another request that reaches only once, with an error that is not retryable", async () => {
      await payments(rig).call(pay(), TIMEOUT);
      const error = await rig.server().error(pay({ card: "other", key: "new" }));

      expect(error.extensions).toMatchObject({ code: "ATTEMPT_UNFINISHED", retryable: false });
      expect(rig.callbacks()).toBe(0);
    });

    test("is not resumed by another caller, or under its idempotency key with other arguments", async () => {
      const { call, keys } = payments(rig);
      await call(pay(), TIMEOUT);

      expect(await call(pay(), { caller: "bob" })).toBe("ATTEMPT_UNFINISHED");
      expect(await call(pay({ card: "other" }))).toBe("IDEMPOTENCY_KEY_MISMATCH");
      expect(keys).toHaveLength(1);
    });

    test("frees the store's keys when its call fails, even after keep()", async () => {
      const { call } = payments(rig).server();

      expect(await call(pay(), { between: (claim) => fail(claim.keep()) })).toBe("failed");
      expect(await call(pay())).toEqual(["charge 1", "tea #1"]);
    });

    test("is resumed under a new idempotency key, and then both keys replay", async () => {
      const { call, keys } = payments(rig);
      await call(pay({ key: "first" }), TIMEOUT);

      for (const key of ["second", "first", "second"]) {
        expect(await call(pay({ key }))).toEqual(["charge 1", "tea #1"]);
      }
      expect(keys).toEqual([keys[0], keys[0]]);
    });

    test("is not met by a new idempotency key when the field lists no keys", async () => {
      const { call, unfinished } = payments(rig);
      await call('keyed(item: "tea", key: "first")', TIMEOUT);

      expect(await call('keyed(item: "tea", key: "second")')).toEqual(["charge 2", "tea #1"]);
      expect(await unfinished()).toHaveLength(1);
    });

    test("is left alone by forget, whether from an operator or from a commit", async () => {
      const { call, server, keys } = payments(rig);
      await call(pay(), TIMEOUT);
      const claims = await rig.claims();
      const forget = () => [{ field: "Mutation.pay", args: { item: "tea" }, caller: "ann" }];

      await server().dedupe.forget("Mutation.pay", { item: "tea" }, { caller: "ann", idempotencyKey: "k" });
      const freeing = running((_, info) => rig.sell(info, "jam", undefined, { forget }));
      expect(await rig.call('mutex(item: "jam")', freeing)).toBe("jam #1");
      expect(await rig.claims()).toEqual(claims);
      await call(pay());
      expect(keys).toEqual([keys[0], keys[0]]);
    });
  });

  describe("a step", () => {
    test("has a key of its own for each name and each attempt", async () => {
      const both = running(async ({ step }) => [
        await step("a", ({ key }) => key),
        await step("b", ({ key }) => key),
      ]);
      const first = await rig.call(pay(), both);
      await rig.reset();

      expect(new Set([...first, ...(await rig.call(pay(), both))]).size).toBe(4);
    });

    test("stores its value with its types, and without the codec", async () => {
      const { server, keys } = payments(rig);
      const codec = { encode: (value) => String(value), decode: (value) => value };
      const value = new Map([[new Date(5), 2n ** 70n]]);
      await server({ codec }).call(pay(), { charge: () => value, between: () => fail() });

      expect((await server({ codec }).call(pay()))[0]).toStrictEqual(value);
      expect(keys).toHaveLength(1);
    });

    test("gives two overlapping tries the value that was stored first", async () => {
      const { call } = payments(rig);
      const slow = await rig.pause((charge) => call(pay(), { charge }));
      await call(pay(), { charge: () => "first", between: () => fail() });

      expect(await slow.end("second")).toEqual(["first", "tea #1"]);
    });

    test("whose value cannot be stored stays unknown, and runs again under its key", async () => {
      const { call, keys, unfinished } = payments(rig);
      await call(pay(), { charge: () => new (class Charge {})() });

      expect([await rig.sales(), await unfinished()]).toMatchObject([[], [{ steps: [{ done: false }] }]]);
      expect(await call(pay())).toEqual(["charge 1", "tea #1"]);
      expect(keys).toEqual([keys[0], keys[0]]);
    });

    test("that is unknown is not run again after retryForMs, but one that is done is still given", async () => {
      const { call } = payments(rig);
      const stepOptions = { retryForMs: 30 };
      await call(pay({ item: "jam", key: "jam" }), { stepOptions, between: () => fail() });
      await until(async () => (await call(pay(), { ...TIMEOUT, stepOptions })) === "ATTEMPT_UNFINISHED");

      expect(await call(pay(), { stepOptions })).toBe("ATTEMPT_UNFINISHED");
      expect(await call(pay({ item: "jam", key: "jam" }), { stepOptions })).toEqual(["charge 1", "jam #1"]);
    });

    test.each([
      ["in a call that cannot be replayed", 'reject(item: "tea")', (step) => step(), /replay/i],
      ["under a name that the call has used", pay(), (step) => step(() => 1).then(() => step()), /twice/],
      [
        "after once",
        pay(),
        (step, info) => rig.sell(info, "tea").then(() => step()),
        /after.*once|once.*after|before.*once/,
      ],
    ])("throws %s", async (_name, field, misuse, message) => {
      const callback = vi.fn();
      const context = running((claim, info) => misuse((own) => claim.step("charge", own ?? callback), info));

      expect(await rig.call(field, context)).toMatch(message);
      expect(callback).not.toHaveBeenCalled();
    });

    test("throws inside once, and with no ledger", async () => {
      const callback = vi.fn();
      const inside = running(async (claim, info) => {
        let refusal: Promise<unknown> | undefined;
        await rig.sell(info, "tea", () => {
          refusal = (async () => claim.step("charge", callback))().catch(({ message }) => message);
        });
        return refusal;
      });

      expect(await rig.call(pay(), inside)).toMatch(/once/);
      expect(await payments(rig).server({ ledger: undefined }).call(pay(), { charge: callback })).toMatch(
        /ledger/,
      );
      expect(callback).not.toHaveBeenCalled();
    });
  });
}
