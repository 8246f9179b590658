// A refund and a payment row never both stand.
import { describe, expect, test, vi } from "vitest";
import { claimOf } from "../../../src/dedupe/index.js";
import { ageAttempts, decline, pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { GRACE_MS } from "./rows.js";
import { running } from "./step-rules.js";

const UNFINISHED = { extensions: { code: "ATTEMPT_UNFINISHED" } };
const UNDOES = { between: (claim) => claim.undo(() => {}).then(() => fail("refunded")) };
const LEAVES = { between: () => fail("left") };

export function undoRules(rig: Rig): void {
  /** Charges, tries to sell, and on any error refunds and tells the client so, whatever came of that. */
  const refunding = (refund, sell) =>
    running(async (claim, info) => {
      await claim.step("charge", () => "charged");
      try {
        return await sell(info);
      } catch {
        await claim.undo(refund).catch(() => {});
        return "refunded";
      }
    });

  describe("undo", () => {
    test("may follow a once that rolled back, and frees the listed keys", async () => {
      const refund = vi.fn();
      const { call } = rig.server();
      const soldOut = refunding(refund, (info) => rig.sell(info, "tea", () => fail()));

      expect([await call(pay(), soldOut), refund.mock.calls.length]).toEqual(["refunded", 1]);
      expect([await call(pay({ key: "new" })), await rig.sales()]).toEqual(["tea #2", ["tea"]]);
    });

    test("stops a try that was about to commit, from before its callback runs", async () => {
      const { call } = payments(rig);
      const committing = await rig.pause((between) => call(pay(), { between }));
      const undoing = await rig.pause((wait) => call(pay(), { between: (claim) => claim.undo(wait) }));

      expect([await committing.end(), await rig.sales()]).toEqual(["ATTEMPT_UNFINISHED", []]);
      await undoing.end();
    });

    test("that has failed leaves an attempt which nothing else ends, however old", async () => {
      const { server, unfinished } = payments(rig);
      const { dedupe } = server();
      expect(await rig.call(pay(), refunding(fail, fail))).toBe("ATTEMPT_UNFINISHED");
      await ageAttempts(rig, 48 * 3_600_000 + GRACE_MS);
      const [{ id }] = await unfinished();

      for (const work of [
        (info) => claimOf(info).step("charge", fail),
        (info) => claimOf(info).abandon(),
        (info) => rig.sell(info, "tea"),
      ])
        await expect(dedupe.resume(id, work)).rejects.toMatchObject(UNFINISHED);
      await expect(dedupe.resolveStep(id, "", 1)).rejects.toThrow('no step named ""');
      expect(await dedupe.abandon(id)).toBe(false);
      // Release 0.2 commits no attempt that has a step without a value.
      const [{ state }] = await rig.exec("select state from dedupe_steps");
      expect(JSON.parse(state).steps.filter((step) => !("value" in step))).toMatchObject([{ name: "" }]);

      await dedupe.resume(id, (info, { undoing }) => undoing && claimOf(info).undo(() => {}));
      expect(await unfinished()).toEqual([]);
    });

    test("of an unknown step is finished by a resume, which never saw that step fail", async () => {
      const { server, unfinished } = payments(rig);
      await rig.call(
        pay(),
        running((claim) => claim.step("charge", fail).catch(() => claim.undo(fail))),
      );
      await server().dedupe.resume((await unfinished())[0].id, (info) => claimOf(info).undo(() => {}));
      expect(await unfinished()).toEqual([]);
    });

    test("does not begin while a step is unseen, or another try is sending it", async () => {
      const refund = vi.fn();
      const { call, server, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);
      const resuming = server().dedupe.resume((await unfinished())[0].id, (info) =>
        claimOf(info).undo(refund),
      );
      await expect(resuming).rejects.toMatchObject(UNFINISHED);

      await rig.pause((charge) => call(pay(), { charge }));
      const failing = running((claim) => claim.step("charge", fail).catch(() => claim.undo(refund)));
      expect([await rig.call(pay(), failing), refund.mock.calls]).toEqual(["DUPLICATE_IN_PROGRESS", []]);
    });

    test.each([
      ["committed", {}, "tea #1"],
      ["undone it", UNDOES, "ATTEMPT_UNDONE"],
      ["abandoned", { between: decline }, "DUPLICATE_IN_PROGRESS"],
    ])(
      "refunds nothing once another try has %s, whatever the resolver says",
      async (_name, other, answer) => {
        const refund = vi.fn();
        const late = await rig.pause((wait) =>
          rig.call(
            pay(),
            refunding(refund, () => wait().then(fail)),
          ),
        );
        await payments(rig).call(pay(), other);

        expect([await late.end(), refund.mock.calls]).toEqual([answer, []]);
      },
    );

    test("refunds nothing after the call's own commit, or in a replay", async () => {
      const refund = vi.fn();
      const failsLate = refunding(refund, (info) => rig.sell(info, "tea").then(fail));

      expect([await rig.call(pay(), failsLate), await rig.call(pay(), failsLate)]).toEqual([
        "tea #1",
        "tea #1",
      ]);
      expect([await rig.call(pay(), refunding(refund, fail)), refund.mock.calls]).toEqual(["tea #1", []]);
    });

    test.each([
      ["throws", () => fail("refunded")],
      ["returns an error", () => new Error("refunded")],
    ])("gives the payment that stands, though the resolver then %s", async (_name, say) => {
      const refunds = running(async (claim, info) => {
        await claim.step("charge", () => "charged");
        await rig.sell(info, "tea");
        return claim.undo(fail).then(say);
      });

      for (const _call of ["first", "replay"]) expect(await rig.call(pay(), refunds)).toBe("tea #1");
    });

    test("leaves a replay its answer, though a once follows", async () => {
      await payments(rig).call(pay());
      const notesRefund = running(async (claim, info) => {
        await claim.step("charge", fail);
        await claim.undo(fail);
        await rig.sell(info, "a refund");
        return "refunded";
      });

      expect([await rig.call(pay(), notesRefund), await rig.sales()]).toEqual(["tea #1", ["tea"]]);
    });

    test("throws before the first step", async () => {
      expect(
        await rig.call(
          pay(),
          running((claim) => claim.undo(fail)),
        ),
      ).toMatch("must follow a step");
    });

    test("tells a retry that it is under way, and does not keep that retry's key", async () => {
      const { call, server } = payments(rig);
      const undoing = await rig.pause((wait) => call(pay(), { between: (claim) => claim.undo(wait) }));
      for (const key of ["k", "new"])
        expect(await server().error(pay({ key }))).toMatchObject({
          ...UNFINISHED,
          message: expect.stringMatching(/being undone/),
        });
      await undoing.end();
      expect(await call(pay({ key: "new" }))).toEqual(["charge 2", "tea #1"]);
    });
  });

  describe("an attempt that was undone", () => {
    test("never charges again under its idempotency key, whatever the store has", async () => {
      const { call, server, keys } = payments(rig);
      const first = server();
      expect(await first.call(pay(), UNDOES)).toBe("refunded");

      expect((await first.error(pay())).extensions).toEqual({ code: "ATTEMPT_UNDONE", retryable: false });
      expect(await call(pay())).toBe("ATTEMPT_UNDONE");
      // A repeat that takes a branch with no step.
      expect(await rig.call(pay())).toBe("ATTEMPT_UNDONE");
      expect(await call(pay({ card: "other" }))).toBe("IDEMPOTENCY_KEY_MISMATCH");
      for (const mode of ["observe", "off"])
        expect(await server({ mode }).call(pay())).toBe("ATTEMPT_UNDONE");
      expect([keys.length, await rig.sales()]).toEqual([1, []]);
    });

    test("keeps the key of every try that had joined it, though a resume undid it", async () => {
      const { call, server, keys, unfinished } = payments(rig);
      for (const key of ["k", "reloaded"]) await call(pay({ key }), LEAVES);
      await server().dedupe.resume((await unfinished())[0].id, (info) => claimOf(info).undo(() => {}));

      for (const key of ["k", "reloaded"]) expect(await call(pay({ key }))).toBe("ATTEMPT_UNDONE");
      expect([keys.length, await unfinished()]).toEqual([1, []]);
    });

    test("answers a late copy so while a new attempt is open, and after that has paid", async () => {
      const { call, server } = payments(rig);
      const shop = server();
      const late = await rig.pause((between) => call(pay({ key: "late" }), { between }));
      await shop.call(pay(), UNDOES);
      await shop.call(pay({ key: "new" }), LEAVES);
      expect([await late.end(), await shop.call(pay())]).toEqual(["ATTEMPT_UNDONE", "ATTEMPT_UNDONE"]);

      expect(await shop.call(pay({ key: "new" }))).toEqual(["charge 2", "tea #1"]);
      // This server's store now keeps the item, and the other's is empty.
      for (const send of [shop.call, call]) expect(await send(pay())).toBe("ATTEMPT_UNDONE");
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("refuses a resume that it overtook", async () => {
      const { call, server, unfinished } = payments(rig);
      await call(pay(), LEAVES);
      const resuming = server().dedupe.resume((await unfinished())[0].id, async (info) => {
        await call(pay(), UNDOES);
        return rig.sell(info, "tea");
      });
      await expect(resuming).rejects.toMatchObject({ extensions: { code: "ATTEMPT_UNDONE" } });
    });

    test("draws a warning for a step that returns afterwards", async () => {
      const { call, server } = payments(rig);
      const slow = server();
      const sending = await rig.pause((charge) => slow.call(pay(), { charge }));
      await call(pay(), UNDOES);
      expect([await sending.end("late"), slow.warnings()]).toEqual([
        "ATTEMPT_UNDONE",
        ["STEP_OUTLIVED_ATTEMPT"],
      ]);
    });

    test("keeps one row, for idempotencyTtlMs, which inspect shows and forget frees", async () => {
      const { call, dedupe } = payments(rig).server({ idempotencyTtlMs: 3_600_000 });
      await call(pay(), UNDOES);
      // Older releases cannot replay this text, and answer DUPLICATE.
      expect(await rig.claims()).toMatchObject([{ result: 'c{"undone":true}' }]);

      const target = ["Mutation.pay", { item: "tea", card: "visa", key: "k" }, { caller: "ann" }] as const;
      const [kept, listed] = await dedupe.inspect(...target);
      expect([kept, listed]).toMatchObject([{ state: "kept", replayable: false }, { state: "free" }]);
      expect(Math.ceil(kept.remainingMs / 600_000)).toBe(6);
      await dedupe.forget(...target);
      expect(await call(pay())).toEqual(["charge 2", "tea #1"]);
    });

    test("keeps nothing if it had no idempotency key", async () => {
      const { call } = payments(rig);
      expect(await call('replay(item: "tea")', UNDOES)).toBe("refunded");
      expect(await call('replay(item: "tea")')).toEqual(["charge 2", "tea #1"]);
    });
  });
}
