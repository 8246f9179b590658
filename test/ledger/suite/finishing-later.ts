// Attempts that outlast their call: `leaveOpen`, `resume`, and the list that a job pages through.
import { describe, expect, test, vi } from "vitest";
import { claimOf } from "../../../src/dedupe/index.js";
import { pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { running } from "./step-rules.js";

/** A charge that waits for the card holder's approval. */
const AWAITS_APPROVAL = running(async (claim) => {
  const id = await claim.step("charge", ({ attemptId }) => attemptId);
  claim.leaveOpen();
  return id;
});

export function finishingLater(rig: Rig): void {
  describe("a payment that finishes later", () => {
    test("is committed once by resume, and the customer's retry replays that", async () => {
      const { call, dedupe, events } = payments(rig).server();
      const id = await call(pay(), AWAITS_APPROVAL);
      expect(events("succeeded")).toHaveLength(1);
      expect(await dedupe.inspect("Mutation.pay", { item: "tea" })).toMatchObject([
        { state: "running", heldIn: ["ledger"], attemptId: id },
      ]);
      expect(await call(pay({ key: "reloaded" }), AWAITS_APPROVAL)).toBe(id);

      const webhook = vi.fn((info) => rig.sell(info, "tea"));
      expect([await dedupe.resume(id, webhook), await dedupe.resume(id, webhook)]).toEqual([true, false]);
      expect(webhook.mock.calls).toMatchObject([
        [{}, { id, caller: "ann", steps: [{ done: true, value: id }] }],
      ]);
      for (const key of ["k", "reloaded"]) expect(await call(pay({ key }))).toEqual([id, "tea #1"]);
      expect([await call(pay({ key: "new" })), await rig.sales()]).toEqual(["DUPLICATE", ["tea"]]);
    });

    test("is refunded under one key, and no retry commits meanwhile", async () => {
      const { call, server, unfinished } = payments(rig);
      const refund = vi.fn().mockImplementationOnce(() => fail("timed out"));
      expect(await call(pay(), { between: (claim) => claim.undo(refund) })).toBe("timed out");
      const [attempt] = await unfinished();
      expect(attempt).toMatchObject({ undoing: true, steps: [{ name: "charge" }] });
      expect(await call(pay())).toBe("ATTEMPT_UNFINISHED");

      await server().dedupe.resume(attempt.id, (info) => claimOf(info).undo(refund));
      const [[first], [second]] = refund.mock.calls;
      expect(second).toEqual({ key: first.key, signal: expect.any(AbortSignal) });
      expect(first.key).not.toBe(attempt.steps[0].key);
      expect([(await rig.claims()).length, await call(pay())]).toEqual([1, "ATTEMPT_UNDONE"]);
      expect(await call(pay({ card: "other", key: "new" }))).toEqual(["charge 2", "tea #1"]);
    });

    test("is listed page by page, even among equal times and after an attempt that has ended", async () => {
      const { call, server, unfinished } = payments(rig);
      for (const item of ["a", "b", "c", "d", "e"]) await call(pay({ item, key: item }), AWAITS_APPROVAL);
      await rig.exec("update dedupe_steps set started_at = 1000");
      const all = await unfinished({});

      const paged = [];
      for (let page = await unfinished({ limit: 2 }); page.length > 0; ) {
        paged.push(...page);
        await server().dedupe.resume(page.at(-1).id, (info) => claimOf(info).abandon());
        page = await unfinished({ limit: 2, after: JSON.parse(JSON.stringify(page.at(-1))) });
      }
      expect([all.length, paged]).toEqual([5, all]);
      await expect(unfinished({ after: all[0].id })).rejects.toThrow("after must be the last attempt");
    });
  });
}

export function resumeRules(rig: Rig): void {
  describe("leaveOpen", () => {
    test("throws before the first step", async () => {
      expect(
        await rig.call(
          pay(),
          running((claim) => claim.leaveOpen()),
        ),
      ).toMatch("must follow a step");
    });

    test.each([
      ["once", (_claim, info) => rig.sell(info, "tea"), "DUPLICATE"],
      ["abandon", (claim) => claim.abandon(), "tea #1"],
      ["undo", (claim) => claim.undo(() => {}), "tea #1"],
    ])("is overridden by a later %s", async (_name, end, next) => {
      const resolve = async (args, info) => {
        await AWAITS_APPROVAL.resolve(args, info);
        return end(claimOf(info), info);
      };
      await rig.call(pay(), { resolve });
      expect([await payments(rig).unfinished(), await rig.call(pay({ key: "new" }))]).toEqual([[], next]);
    });

    test("does nothing in a replay", async () => {
      await payments(rig).call(pay());
      expect(await rig.call(pay(), AWAITS_APPROVAL)).toBe("tea #1");
    });

    test("does nothing in resume, and so hides no failed refund", async () => {
      const resuming = rig.server().dedupe.resume(await rig.call(pay(), AWAITS_APPROVAL), (info) => {
        const { undo, leaveOpen } = claimOf(info);
        return undo(fail).catch(leaveOpen);
      });
      await expect(resuming).rejects.toMatchObject({ extensions: { code: "ATTEMPT_UNFINISHED" } });
    });
  });

  describe("resume", () => {
    test("leaves the attempt open unless its work ends it, and asks no hook, store or mode", async () => {
      const id = await rig.call(pay(), AWAITS_APPROVAL);
      const hook = vi.fn();
      const { dedupe } = rig.server({
        authorize: hook,
        caller: hook,
        tenant: hook,
        mode: hook,
        isFailure: hook,
      });

      expect(await dedupe.resume(` ${id.toUpperCase()}\n`, (info) => claimOf(info).leaveOpen())).toBe(true);
      await expect(dedupe.resume(id, () => fail("no luck"))).rejects.toThrow("no luck");
      expect([hook.mock.calls, await dedupe.unfinished()]).toMatchObject([[], [{ id }]]);
    });

    test("must run an unknown step before it can commit", async () => {
      const { call, server, keys, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);
      const [{ id }] = await unfinished();
      const { dedupe } = server();

      const skipping = dedupe.resume(id, (info) => rig.sell(info, "tea"));
      await expect(skipping).rejects.toMatchObject({ extensions: { code: "ATTEMPT_UNFINISHED" } });
      await dedupe.resume(id, async (info) =>
        rig.sell(info, await claimOf(info).step("charge", ({ key }) => key)),
      );
      expect(await rig.sales()).toEqual(keys);
    });

    test("that the browser overtakes writes nothing, and is given the browser's result", async () => {
      const id = await rig.call(pay(), AWAITS_APPROVAL);
      let replay = "";
      const webhook = await rig.pause((wait) =>
        rig.server().dedupe.resume(id, async (info) => {
          await wait();
          replay = await rig.sell(info, "by the webhook");
        }),
      );
      await payments(rig).call(pay());

      expect([await webhook.end(), replay, await rig.sales()]).toEqual([true, "tea #1", ["tea"]]);
    });
  });

  test.each([
    ["skips it", (_claim, info) => rig.sell(info, "tea")],
    ["has renamed it", (claim, info) => claim.step("renamed", () => 1).then(() => rig.sell(info, "tea"))],
    ["has renamed it, and has no once", (claim) => claim.step("renamed", () => 1)],
  ])("a finished step stops the commit of a retry that %s, and resume settles that", async (_name, retry) => {
    const id = await rig.call(pay(), AWAITS_APPROVAL);

    expect([await rig.call(pay(), running(retry)), await rig.sales()]).toEqual(["ATTEMPT_UNFINISHED", []]);
    await rig.server().dedupe.resume(id, (info) => rig.sell(info, "tea"));
    expect([await rig.sales(), await payments(rig).unfinished()]).toEqual([["tea"], []]);
  });

  test("a try that swallowed its step's error cannot commit on the value that another try has stored", async () => {
    const swallowing = (wait) =>
      running((claim, info) =>
        claim.step("charge", fail).catch(() => wait().then(() => rig.sell(info, "unpaid"))),
      );
    const unaware = await rig.pause((wait) => rig.call(pay(), swallowing(wait)));
    await rig.call(pay(), AWAITS_APPROVAL);

    expect([await unaware.end(), await rig.sales()]).toEqual(["ATTEMPT_UNFINISHED", []]);
  });
}
