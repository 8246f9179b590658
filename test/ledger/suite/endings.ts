// How a call ends when its resolver swallows, replaces or ignores what the ledger told it.
import { describe, expect, test, vi } from "vitest";
import { databaseOf, ledgerOn } from "../../../src/dedupe/ledger/ledger.js";
import { pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { running } from "./step-rules.js";

const TEA = 'replay(item: "tea")';

export function endings(rig: Rig): void {
  const failing = (info) => rig.sell(info, "tea", () => fail());

  /** A server whose next transaction finds no free connection, once `breakNext` has been called. */
  function flakyServer() {
    const database = databaseOf(rig.ledger);
    const transaction = vi.fn(database.transaction);
    const busy = Object.assign(new Error("too many clients"), { code: "53300" });
    const server = rig.server({ ledger: ledgerOn({ ...database, transaction }) });
    return { ...server, breakNext: () => transaction.mockRejectedValueOnce(busy) };
  }

  describe("a resolver that returns after once rolled back", () => {
    test.each([
      ["caught the error", (info) => failing(info).catch(() => "Try again"), "Try again"],
      ["never awaited it", (info) => void failing(info).catch(() => {}), null],
      ["returned it inside its result", (info) => ({ id: failing(info) }), { id: expect.anything() }],
    ])("has failed if it %s", async (_name, body, answer) => {
      for (const field of [TEA, 'reject(item: "tea")']) {
        const { call, events } = rig.server();

        expect(await call(field, { resolve: (_args, info) => body(info) })).toEqual(answer);
        expect([events("failed").length, events("succeeded")]).toEqual([1, []]);
        expect(await call(field)).toMatch(/^tea #/);
      }
    });

    test("leaves its attempt open", async () => {
      const { call, unfinished } = payments(rig);
      const swallows = running(async ({ step }, info) => {
        await step("charge", () => "charged");
        return failing(info).catch(() => "Try again");
      });

      expect([await call(pay(), swallows), (await unfinished()).length]).toEqual(["Try again", 1]);
      expect(await call(pay())).toEqual(["charged", "tea #2"]);
    });
  });

  test("a call does not end before a once that it did not await", async () => {
    const { call, dedupe } = rig.server();
    await call(TEA, { resolve: (_args, info) => void rig.sell(info, "tea") });

    expect(await dedupe.inspect("Mutation.replay", { item: "tea" })).toMatchObject([
      { state: "kept", heldIn: ["store", "ledger"] },
    ]);
  });

  test("nor before a second once, which the catch of the first has started", async () => {
    const { call, events } = rig.server();
    const again = (info) => failing(info).catch(async () => rig.sell(info, "tea"));
    await call(TEA, { resolve: (_args, info) => ({ id: again(info) }) });

    expect([await rig.sales(), events("succeeded").length]).toEqual([["tea"], 1]);
  });

  describe("a resolver that catches a rejection", () => {
    test.each([
      ["trips over it", (error) => error.detail.includes("already exists")],
      ["throws its own error", () => fail()],
      ["returns an error", () => new Error("failed")],
    ])("and %s gets that rejection, which onReject may change", async (_name, handle) => {
      await rig.call('reject(item: "tea")');
      const resolve = (_args, info) => rig.sell(info, "tea").catch(handle);
      const { call, events } = rig.server({ resolve });

      expect(await call('reject(item: "tea")')).toBe("DUPLICATE");
      expect([events("rejected"), events("failed")]).toMatchObject([[{ source: "ledger" }], []]);
      expect(await rig.server({ resolve, onReject: () => "taken" }).call('reject(item: "tea")')).toBe(
        "taken",
      );
    });

    test("of a step gets it, even after abandon", async () => {
      await rig.call(pay());
      const declines = running((claim) => claim.step("charge", fail).catch(() => claim.abandon().then(fail)));

      expect(await rig.call(pay({ key: "new" }), declines)).toBe("DUPLICATE");
    });

    test("of a step that the first call did not have gets it", async () => {
      await rig.call(pay());
      const declines = running(({ step }) => step("charge", fail).catch(() => fail("declined")));

      expect(await rig.call(pay(), declines)).toBe("DUPLICATE");
    });

    test("under observe gets it from a second once too, which writes nothing", async () => {
      const { call } = payments(rig);
      await call(pay(), TIMEOUT);
      const resolve = (_args, info) =>
        rig.sell(info, "tea").catch(async () => {
          await call(pay());
          return rig.sell(info, "tea");
        });

      expect([await rig.server({ mode: "observe", resolve }).call(pay()), await rig.sales()]).toEqual([
        "ATTEMPT_UNFINISHED",
        ["tea"],
      ]);
    });

    test.each([
      ["abandon", (claim) => claim.abandon()],
      ["undo", (claim) => claim.undo(() => {})],
    ])("may still %s its attempt", async (_name, end) => {
      const unpaid = running(async (claim, info) => {
        await claim.step("charge", fail).catch(() => {});
        return rig.sell(info, "tea").catch(() => end(claim));
      });

      expect([await rig.call(pay(), unpaid), await payments(rig).unfinished()]).toEqual([
        "ATTEMPT_UNFINISHED",
        [],
      ]);
    });

    test.each([
      ["abandon", (claim) => claim.abandon()],
      ["undo", (claim) => claim.undo(fail)],
    ])("of %s cannot say that nothing was charged", async (_name, end) => {
      const { call, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);
      const unaware = running(async (claim) => {
        await claim.step("other", () => 1);
        return end(claim).catch(() => "nothing was charged");
      });

      expect([await call(pay(), unaware), (await unfinished()).length]).toEqual(["ATTEMPT_UNFINISHED", 1]);
    });
  });

  describe("a click's retry", () => {
    const CLICK = pay({ key: "once:k" });

    test("finishes an open attempt, or learns that it was undone", async () => {
      const { call } = payments(rig).server();
      await call(CLICK, TIMEOUT);
      await call(CLICK, { resolve: () => fail() });
      await call(CLICK, { between: (claim) => claim.undo(() => {}).then(fail) });

      expect(await call(CLICK)).toBe("ATTEMPT_UNDONE");
    });

    test("does not reach a resolver that failed after its commit, and the next click is replayed", async () => {
      const { call } = rig.server();
      await call(CLICK, { resolve: (_args, info) => rig.sell(info, "tea").then(() => fail()) });

      expect(await call(CLICK)).toBe("EARLIER_CALL_FAILED");
      expect([await call(pay({ key: `once:k;${"0".repeat(255)}` })), await rig.sales()]).toEqual([
        "tea #1",
        ["tea"],
      ]);
    });

    test("gets the ledger's rejection again", async () => {
      await rig.call(pay());
      const { call } = rig.server();

      expect([await call(CLICK), await call(CLICK)]).toEqual(["DUPLICATE", "DUPLICATE"]);
    });
  });

  test("an abandon that comes after another try's commit gives that try's result", async () => {
    const { call } = payments(rig);
    const declining = (wait) => (claim) => wait().then(() => claim.abandon().then(() => fail("declined")));
    const late = await rig.pause((wait) => call(pay(), { between: declining(wait) }));
    await call(pay());

    expect(await late.end()).toBe("tea #1");
  });

  test("or DUPLICATE, if that result cannot be replayed", async () => {
    const declining = (wait) => (claim) => wait().then(() => claim.abandon().then(() => fail("declined")));
    const { call, server } = payments(rig);
    const late = await rig.pause((wait) => call(pay(), { between: declining(wait) }));
    await server({ codec: { encode: fail, decode: fail } }).call(pay());

    expect([await late.end(), await rig.sales()]).toEqual(["DUPLICATE", ["tea"]]);
  });

  describe("a resolver that swallows DEDUPE_UNAVAILABLE", () => {
    test("of a step has failed, and its result is not replayed", async () => {
      const { call, breakNext, events } = flakyServer();
      breakNext();
      const swallows = running(({ step }) => step("charge", () => "charged").catch(() => "Try again"));

      expect([await call(pay(), swallows), events("failed").length]).toEqual(["Try again", 1]);
      expect(await call(pay(), swallows)).toBe("charged");
    });

    test("of abandon has failed, and its attempt stays open", async () => {
      const { call, breakNext, events } = flakyServer();
      const swallows = running(async (claim) => {
        await claim.step("charge", () => "declined");
        breakNext();
        return claim.abandon().catch(() => "declined");
      });

      expect([await call(pay(), swallows), events("failed").length]).toEqual(["declined", 1]);
      expect(await payments(rig).unfinished()).toHaveLength(1);
    });
  });
}
