// What the ledger does under "observe" and "off", and the warning for commits that write nothing.
import { beforeEach, describe, expect, test } from "vitest";
import { databaseOf, ledgerOn } from "../../../src/dedupe/ledger/ledger.js";
import { stopClock } from "../../library/harness.js";
import { pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { running } from "./step-rules.js";

const TEA = 'replay(item: "tea")';

export function modes(rig: Rig): void {
  describe("under observe", () => {
    // The tables then never take too long, and a call that waited for a row would never give up.
    beforeEach(() => void stopClock());

    test("once writes its rows, and a duplicate commits beside them", async () => {
      const [first, second] = [rig.server({ mode: "observe" }), rig.server({ mode: "observe" })];
      expect([await first.call(TEA), await second.call(TEA)]).toEqual(["tea #1", "tea #2"]);

      expect([first.events("observed"), second.events("observed")]).toMatchObject([
        [],
        [{ would: "replay" }],
      ]);
      expect(await second.dedupe.inspect("Mutation.replay", { item: "tea" })).toMatchObject([
        { heldIn: ["ledger"] },
      ]);
      expect([await rig.call(TEA), await rig.sales()]).toEqual(["tea #1", ["tea", "tea"]]);
    });

    test("a duplicate that tries once again leaves the first call's result in place", async () => {
      await rig.call(TEA);
      const { call } = rig.server({ mode: (_field, { mode }) => mode });
      const resolve = (_args, info) => rig.sell(info, "tea", () => fail()).catch(() => rig.sell(info, "tea"));

      expect(await call(TEA, { mode: "observe", resolve })).toBe("tea #3");
      expect(await call(TEA, { mode: "enforce" })).toBe("tea #1");
    });

    test.skipIf(rig.stack.dialect === "sqlite")(
      "once does not wait for another call's transaction",
      async () => {
        const holder = await rig.holdOpen(TEA);
        const { call, events } = rig.server({ mode: "observe" });

        expect([await call(TEA), events("observed")]).toMatchObject([
          "tea #2",
          [{ would: "wait", key: ["item"] }],
        ]);
        expect([await holder.end("first"), await rig.call(TEA)]).toEqual(["first", "first"]);
      },
    );

    test("once is judged as under enforce while an attempt holds a key", async () => {
      await payments(rig).call(pay(), TIMEOUT);
      const { call } = rig.server({ mode: "observe" });

      expect(await call(pay({ card: "other", key: "new" }))).toBe("ATTEMPT_UNFINISHED");
      expect([await call(pay({ card: "other" })), await rig.sales()]).toEqual([
        "IDEMPOTENCY_KEY_MISMATCH",
        [],
      ]);
    });

    test("once does not pass an attempt because a read of its rows has failed", async () => {
      await payments(rig).call(pay(), TIMEOUT);
      const read = () => Promise.reject(new Error("Connection terminated unexpectedly"));
      const ledger = ledgerOn({ ...databaseOf(rig.ledger), read });
      const resolve = (_args, info) =>
        ledger.once(info, (tx) => rig.after(rig.insert(tx, "tea"), () => "sold"));
      const { call } = rig.server({ mode: "observe", ledger, resolve });

      expect([await call(pay({ card: "other", key: "new" })), await rig.sales()]).toEqual([
        "Connection terminated unexpectedly",
        [],
      ]);
    });
  });

  test("under off, once is a plain transaction, which still rolls back and still forgets", async () => {
    await rig.call('forever(item: "tea")');
    const { call } = rig.server({ mode: "off" });
    expect([await call('forever(item: "tea")'), await call(TEA, { finish: () => fail() })]).toEqual([
      "tea #2",
      "failed",
    ]);

    const forget = () => [{ field: "Mutation.forever", args: { item: "tea" } }];
    await call('forever(item: "jam")', {
      resolve: (_args, info) => rig.sell(info, "jam", undefined, { forget }),
    });
    expect([await rig.sales(), await rig.claims()]).toEqual([["jam", "tea", "tea"], []]);
  });

  test.each(["observe", "off"])("under %s, steps charge once, and need their caller", async (mode) => {
    const { server, keys } = payments(rig);
    const { call } = server({ mode });
    await call(pay(), TIMEOUT);

    for (const _retry of [1, 2]) expect(await call(pay())).toEqual(["charge 1", "tea #1"]);
    expect(await call(pay({ key: "new" }))).toBe("DUPLICATE");
    expect(await call(pay({ item: "jam" }), { caller: undefined })).toBe("CALLER_REQUIRED");
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test.each(["observe", "off"])("under %s, a step's rejection holds for the once after it", async (mode) => {
    const swallows = running(async (claim, info) => {
      await claim.step("charge", fail).catch(() => {});
      return rig.sell(info, "tea");
    });
    const answer = await rig.server({ mode }).call(pay(), { ...swallows, caller: undefined });

    expect([answer, await rig.sales()]).toEqual(["CALLER_REQUIRED", []]);
  });

  test("a field whose first three commits write nothing is warned of once, unless one of them wrote", async () => {
    const { call, events } = rig.server();
    const idle = { resolve: (_args, info) => rig.ledger.once(info, () => "nothing") };
    for (const item of ["a", "b", "c", "d", "e"]) {
      await call(`replay(item: "${item}")`, idle);
      await call(`forever(item: "${item}")`, item === "b" ? {} : idle);
    }

    const warnings = events("warning").filter(({ code }) => code === "NOTHING_WRITTEN");
    expect(warnings).toMatchObject([{ field: "Mutation.replay" }]);
  });
}
