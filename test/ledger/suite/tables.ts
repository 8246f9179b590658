import { describe, expect, test } from "vitest";
import { ledgerSql } from "../../../src/dedupe/sql.js";
import { pay, payments } from "./provider.js";
import type { Rig } from "./rig.js";

export const tables = (rig: Rig) =>
  describe("the ledger's tables", () => {
    async function without(table: string, body: () => Promise<void>): Promise<void> {
      await rig.exec(`alter table ${table} rename to away`);
      await body().finally(() => rig.exec(`alter table away rename to ${table}`));
    }

    test("can be created a second time, and keep their rows", async () => {
      await rig.call('replay(item: "tea")');
      for (const statement of ledgerSql(rig.stack.dialect)) await rig.exec(statement);

      expect(await rig.call('replay(item: "tea")')).toBe("tea #1");
    });

    test("without dedupe_claims give one error that says how to make it", async () => {
      await without("dedupe_claims", async () => {
        const message = /dedupe_claims.*ledgerSql/s;
        expect(await rig.call('replay(item: "tea")')).toMatch(message);
        await expect(rig.server().dedupe.inspect("Mutation.replay", { item: "tea" })).rejects.toThrow(
          message,
        );
      });

      expect(await rig.call('replay(item: "tea")')).toBe("tea #1");
    });

    test("without dedupe_steps serve everything but a step, whose error says how to make it", () =>
      without("dedupe_steps", async () => {
        const { call, keys } = payments(rig);
        const { dedupe } = rig.server();
        expect([await rig.call(pay()), await rig.call(pay())]).toEqual(["tea #1", "tea #1"]);
        expect(await dedupe.forget("Mutation.pay", { item: "tea" }, { caller: "ann" })).toHaveLength(1);
        expect(await dedupe.remember("Mutation.forever", { item: "tea" })).toHaveLength(1);

        expect(await call(pay({ key: "new" }))).toMatch(/dedupe_steps.*ledgerSql/s);
        expect(keys).toEqual([]);
      }));
  });
