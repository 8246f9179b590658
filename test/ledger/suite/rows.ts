import { describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../support/until.js";
import type { Rig } from "./rig.js";

const TEA = { item: "tea" };
export const GRACE_MS = 120_000;

/** Waits until the database's own clock has passed the window of `brief(item: "tea")`. */
function windowPassed(rig) {
  const { dedupe } = rig.server();
  return until(async () => (await dedupe.inspect("Mutation.brief", TEA))[0].state === "free");
}

export const rows = (rig: Rig) =>
  describe("a row", () => {
    test("is not written for ttlMs 0, except for an idempotency key", async () => {
      expect([await rig.call('mutex(item: "tea")'), await rig.call('mutex(item: "tea")')]).toEqual([
        "tea #1",
        "tea #2",
      ]);
      expect(await rig.claims()).toEqual([]);

      expect(await rig.call('keyedMutex(item: "tea", key: "a")')).toBe("tea #3");
      expect(await rig.call('keyedMutex(item: "tea", key: "b")')).toBe("tea #4");
      expect(await rig.call('keyedMutex(item: "tea", key: "a")')).toBe("tea #3");
      expect(await rig.claims()).toHaveLength(2);
    });

    test("lasts for ttlMs from the success, and is due for the sweep a grace later", async () => {
      let succeededAt = 0;
      await rig.call('reject(item: "tea")', { finish: () => (succeededAt = Date.now()) });

      const [row] = await rig.claims();
      expect(Number(row.expires_at)).toBeGreaterThanOrEqual(succeededAt + 30_000);
      expect(Number(row.expires_at)).toBeLessThanOrEqual(Date.now() + 30_001);
      expect(row.sweep_at - row.expires_at).toBeGreaterThanOrEqual(GRACE_MS);
    });

    test("that is permanent blocks until it is forgotten", async () => {
      await rig.call('forever(item: "tea")');

      expect(await rig.claims()).toMatchObject([{ expires_at: null, sweep_at: null }]);
      expect(await rig.call('forever(item: "tea")')).toBe("DUPLICATE");
      await rig.server().dedupe.forget("Mutation.forever", TEA);
      expect(await rig.call('forever(item: "tea")')).toBe("tea #2");
    });

    test("that has expired no longer blocks, and gives way to the next result", async () => {
      await rig.call('brief(item: "tea")');
      await windowPassed(rig);
      // A row also counts if it expired within the time that the next call's read takes, so make it older.
      await rig.exec("update dedupe_claims set expires_at = expires_at - 10000");

      expect(await rig.call('brief(item: "tea")')).toBe("tea #2");
      expect(await rig.claims()).toMatchObject([{ result: '["tea #2"]' }]);
    });

    test("still blocks a call that began before it expired, and was paused past the window", async () => {
      const paused = await rig.hold('brief(item: "tea")');
      await rig.call('brief(item: "tea")');
      await windowPassed(rig);

      expect(await paused.end(rig.sell(paused.seen, "tea"))).toBe("tea #1");
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("may have been swept under a call older than the grace, which is therefore refused", async () => {
      const paused = await rig.hold('brief(item: "tea")');
      onTestFinished(() => void vi.useRealTimers());
      vi.setSystemTime(Date.now() + GRACE_MS + 1);

      expect(await paused.end(rig.sell(paused.seen, "tea"))).toBe("DEDUPE_UNAVAILABLE");
      expect([rig.callbacks(), await rig.claims()]).toEqual([0, []]);
    });

    test("is shown by inspect and freed by forget, together with the store's key", async () => {
      const { call, dedupe } = rig.server();
      await call('replay(item: "tea")');
      await call('replay(item: "jam")');

      const kept = { state: "kept", replayable: true, remainingMs: expect.any(Number) };
      expect(await dedupe.inspect("Mutation.replay", TEA)).toMatchObject([
        { ...kept, heldIn: ["store", "ledger"] },
      ]);
      expect(await rig.server().dedupe.inspect("Mutation.replay", TEA)).toMatchObject([
        { ...kept, heldIn: ["ledger"] },
      ]);
      expect(await dedupe.forget("Mutation.replay", TEA)).toMatchObject([{ key: ["item"] }]);
      expect(await call('replay(item: "tea")')).toBe("tea #3");
      expect(await rig.call('replay(item: "jam")')).toBe("jam #2");
    });

    test("is written by remember, also over an expired one", async () => {
      const { dedupe } = rig.server();
      await rig.call('reject(item: "tea")');
      await rig.exec("update dedupe_claims set expires_at = 1");

      expect(await dedupe.remember("Mutation.reject", { item: "tea", note: "new" })).toMatchObject([
        { heldIn: ["store", "ledger"] },
        { heldIn: ["store", "ledger"] },
      ]);
      expect(await rig.call('reject(item: "tea")')).toBe("DUPLICATE");
      expect(await rig.call('reject(note: "new")')).toBe("DUPLICATE");
    });

    test("is not copied by remember to where it would block a replay", async () => {
      const field = 'keyedListed(item: "tea", key: "k")';
      const first = await rig.call(field);
      const { dedupe, call } = rig.server();

      await dedupe.remember("Mutation.keyedListed", TEA);
      expect(await call(field)).toBe(first);
    });

    test("is never overwritten by remember, even if it is committed while remember runs", async () => {
      const items = ["a", "b", "c", "d", "e", "f"];
      const { dedupe } = rig.server();
      const race = async (item) => {
        const field = `replay(item: "${item}")`;
        const [first] = await Promise.all([rig.call(field), dedupe.remember("Mutation.replay", { item })]);
        expect(await rig.call(field)).toBe(first);
      };

      await Promise.all(items.map(race));
    });
  });
