// The core path of steps, for every ledger. The finer rules are in step-rules.ts.
import { describe, expect, test } from "vitest";
import { decline, pay, payments, TIMEOUT } from "./provider.js";
import { retrying } from "./races.js";
import { fail, type Rig } from "./rig.js";

export const steps = (rig: Rig) =>
  describe("a payment in a step", () => {
    test("carries one key through a timeout, a rollback, the commit and a replay", async () => {
      const { call, keys, unfinished } = payments(rig);

      expect(await call(pay(), TIMEOUT)).toBe("timed out");
      expect(await unfinished()).toMatchObject([{ steps: [{ name: "charge", key: keys[0], done: false }] }]);
      expect(await call(pay({ card: "other", key: "new" }))).toBe("ATTEMPT_UNFINISHED");
      expect(await call(pay(), { finish: () => fail() })).toBe("failed");
      expect(await unfinished()).toMatchObject([{ steps: [{ done: true }] }]);
      expect([await call(pay()), await call(pay())]).toEqual(Array(2).fill(["charge 1", "tea #2"]));

      expect(keys).toEqual([keys[0], keys[0]]);
      expect([await rig.sales(), await unfinished()]).toEqual([["tea"], []]);
      expect(await call(pay({ card: "other", key: "new" }))).toBe("DUPLICATE");
    });

    test("that is abandoned frees its keys, and the next card gets a new key", async () => {
      const { server, keys, unfinished } = payments(rig);
      const { call } = server();

      expect(await call(pay(), { between: decline })).toBe("declined");
      expect(await unfinished()).toEqual([]);
      expect(await call(pay({ card: "other" }))).toEqual(["charge 2", "tea #1"]);
      expect(new Set(keys).size).toBe(2);
    });

    test("is charged under one key and committed once by ten tries with no lock between them", async () => {
      const { call, keys } = payments(rig);
      const answers = await Promise.all(Array.from({ length: 10 }, () => retrying(() => call(pay()))));

      expect(answers).toEqual(Array(10).fill(["charge 1", "tea #1"]));
      expect([new Set(keys).size, await rig.sales()]).toEqual([1, ["tea"]]);
    });

    test("takes the value that an operator records for it", async () => {
      const { call, server, keys, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);
      const [{ id }] = await unfinished();
      const found = { note: "found 😀 '?' $1", at: new Date(5) };

      expect(await server().dedupe.abandon(id)).toBe(false);
      await server().dedupe.resolveStep(id, "charge", found);
      expect([await call(pay()), await call(pay())]).toEqual(Array(2).fill([found, "tea #1"]));
      expect(keys).toHaveLength(1);
    });
  });
