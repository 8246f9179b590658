// A query that outlives its callback must not commit without the call's keys, or land in another call's transaction.
import { describe, expect, test } from "vitest";
import { fail, ownRig, type Rig } from "./rig.js";

export const lateWrites = (rig: Rig) =>
  describe("a callback", () => {
    test("cannot write through its transaction once that has ended", async () => {
      const ended = [];
      await rig.call('reject(item: "tea")', { finish: (tx) => ended.push(tx) });
      await rig.call('reject(item: "jam")', { finish: (tx) => fail(`${ended.push(tx)}`) });

      expect(ended).toHaveLength(2);
      for (const tx of ended) await expect((async () => await rig.insert(tx, "late"))()).rejects.toThrow();
      expect(await rig.sales()).toEqual(["tea"]);
    });

    const { stack } = rig;
    if (stack.synchronous) return;

    test("that fails while another of its branches goes on writing commits nothing", async (t) => {
      // One connection, so that the writes afterwards show what state it was left in.
      const rig = await ownRig(t, stack, { connections: 1 });
      let branch: Promise<unknown> | undefined;
      async function keepWriting(tx) {
        for (let count = 0; count < 30; count++) await (async () => rig.insert(tx, "late"))().catch(() => {});
      }
      const finish = (tx) => {
        branch = keepWriting(tx);
        return Promise.all([branch, rig.raw(tx, "select 1").then(() => fail())]);
      };

      expect(await rig.call('replay(item: "tea")', { finish })).toBe("failed");
      await branch;
      expect(await rig.sales()).toEqual([]);
      await rig.raw(rig.db, "insert into sales values ('outside')");
      expect(await rig.sales()).toEqual(["outside"]);
      expect(await rig.call('replay(item: "tea")')).toBe("tea #2");
    });
  });
