import { describe, expect, test } from "vitest";
import { claimOf } from "../../../src/dedupe/index.js";
import { fail, type Rig } from "./rig.js";

export const calls = (rig: Rig) =>
  describe("a call", () => {
    test("is rejected by a live row, which names the key, and leaves nothing behind", async () => {
      await rig.call('reject(item: "tea", note: "a")');
      const claims = await rig.claims();
      const late = rig.server();

      const error = await late.error('reject(item: "tea", note: "b")');
      expect(error.extensions).toEqual({ code: "DUPLICATE", retryable: false, key: ["item"] });
      expect(late.events("rejected")).toMatchObject([{ source: "ledger" }]);
      expect(rig.callbacks()).toBe(1);
      expect(await rig.claims()).toEqual(claims);
      expect(await late.call('reject(item: "milk", note: "b")')).toBe("milk #2");
    });

    test("is replayed from a live row: the code after once runs again, and the store's keys are freed", async () => {
      const resolve = async ({ item }, info) => [await rig.sell(info, item), claimOf(info).replayed];
      const late = rig.server({ resolve });

      expect(await rig.call('replay(item: "tea")', { resolve })).toEqual(["tea #1", false]);
      expect(await late.call('replay(item: "tea")')).toEqual(["tea #1", true]);
      expect(rig.callbacks()).toBe(1);
      expect(late.events("replayed")).toMatchObject([{ source: "ledger" }]);
      expect(await late.dedupe.inspect("Mutation.replay", { item: "tea" })).toMatchObject([
        { heldIn: ["ledger"] },
      ]);
    });

    test("keeps no key in the store when its resolver swallows the ledger's rejection, which it gets all the same", async () => {
      await rig.call('reject(item: "tea")');
      const late = rig.server({ resolve: ({ item }, info) => rig.sell(info, item).catch(() => "sold out") });

      expect(await late.call('reject(item: "tea")')).toBe("DUPLICATE");
      expect(await late.dedupe.inspect("Mutation.reject", { item: "tea" })).toMatchObject([
        { heldIn: ["ledger"] },
      ]);
    });

    test("never gets the result of another request or another caller", async () => {
      await rig.call('replay(item: "tea")');

      expect(await rig.call('replay(item: "tea", note: "other")')).toBe("DUPLICATE");
      expect(await rig.call('replay(item: "tea")', { caller: "bob" })).toBe("DUPLICATE");
    });

    test("under a used idempotency key is replayed, or refused if its arguments differ", async () => {
      await rig.call('keyed(item: "tea", key: "k")');

      expect(await rig.call('keyed(item: "tea", key: "k")')).toBe("tea #1");
      expect(await rig.call('keyed(item: "milk", key: "k")')).toBe("IDEMPOTENCY_KEY_MISMATCH");
      expect(await rig.call('keyed(item: "tea", key: "new")')).toBe("tea #2");
    });

    test.each([
      ["throws", () => fail(), "failed"],
      ["returns an Error", () => new Error("failed"), "failed"],
      ["fails isFailure", () => "declined", "declined"],
    ])("rolls back when its callback %s, and a retry runs", async (_name, finish, answer) => {
      const server = rig.server({ isFailure: (result) => result === "declined" });

      expect(await server.call('replay(item: "tea")', { finish })).toBe(answer);
      expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
      expect(await server.call('replay(item: "tea")')).toBe("tea #2");
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("is not acknowledged when isFailure rolled it back but passes the resolver's result", async () => {
      const resolve = async ({ item }, info, { finish }) => ({ sale: await rig.sell(info, item, finish) });
      const { call } = rig.server({ resolve, isFailure: (result) => result === "declined" });

      expect(await call('replay(item: "tea")', { finish: () => "declined" })).toMatch(/were rolled back/);
      // A returned Error is the callback's own way to roll back, and the resolver may make of it what it likes.
      expect(await call('replay(item: "tea")', { finish: () => new Error() })).toHaveProperty("sale");
      expect(await rig.sales()).toEqual([]);
    });

    test("keeps its commit when the resolver fails later", async () => {
      const server = rig.server();
      const resolve = ({ item }, info) => rig.sell(info, item).then(() => fail());

      expect(await server.call('replay(item: "tea")', { resolve })).toBe("failed");
      expect(await server.call('replay(item: "tea")')).toBe("tea #1");
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("may use once again after a rollback, and the ledger never repeats a callback itself", async () => {
      const resolve = ({ item }, info) =>
        rig.sell(info, item, () => fail()).catch(() => rig.sell(info, item));
      const server = rig.server();

      expect(await server.call('replay(item: "tea")', { resolve })).toBe("tea #2");
      expect([await server.call('replay(item: "tea")'), await rig.call('replay(item: "tea")')]).toEqual([
        "tea #2",
        "tea #2",
      ]);
      expect([rig.callbacks(), await rig.sales()]).toEqual([2, ["tea"]]);
    });

    test("is replayed by its second once, if a duplicate committed after its rollback", async () => {
      const resolve = async ({ item }, info) => {
        await rig.sell(info, item, () => new Error());
        await rig.call('replay(item: "tea")');
        return rig.sell(info, item);
      };

      expect(await rig.call('replay(item: "tea")', { resolve })).toBe("tea #2");
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("may commit only once, and only on a guarded field", async () => {
      const resolve = (_args, info) => rig.sell(info, "tea").then(() => rig.sell(info, "milk"));

      expect(await rig.call('mutex(item: "tea")', { resolve })).toMatch(
        /twice in one call to Mutation.mutex/,
      );
      expect(await rig.call('unguarded(item: "jam")')).toMatch(/Mutation.unguarded, which is not guarded/);
      expect(await rig.sales()).toEqual(["tea"]);
    });

    test("cannot use a ledger that createDedupe was not given", async () => {
      const server = rig.server({ ledger: undefined });

      expect(await server.call('mutex(item: "tea")')).toMatch("a ledger that createDedupe was not given");
      expect(rig.callbacks()).toBe(0);
    });

    test("takes one row for each distinct element of a list, or none at all", async () => {
      const thousand = Array.from({ length: 1000 }, (_, seat) => seat);

      expect(await rig.call(`seats(item: "a", seats: [${thousand}])`)).toBe("a #1");
      expect(await rig.call('seats(item: "b", seats: [1000, 999])')).toBe("DUPLICATE");
      expect(await rig.call('seats(item: "c", seats: [1000, 1000])')).toBe("c #2");
      expect(await rig.call('seats(item: "d", seats: [])')).toBe("d #3");
      expect(await rig.claims()).toHaveLength(1001);
    });
  });
