// How an attempt ends, what a late try then meets, and what an operator can do.
import { describe, expect, test, vi } from "vitest";
import { ageAttempts, decline, pay, payments, TIMEOUT } from "./provider.js";
import { fail, type Rig } from "./rig.js";
import { GRACE_MS } from "./rows.js";
import { running } from "./step-rules.js";

export function attemptEndings(rig: Rig): void {
  describe("an attempt", () => {
    test("that commits keeps its keys for the field's own window", async () => {
      await payments(rig).call('replay(item: "tea")');

      const [row] = await rig.claims();
      expect(Number(row.expires_at) - Date.now()).toBeLessThanOrEqual(30_001);
      expect(row.sweep_at - row.expires_at).toBeGreaterThanOrEqual(GRACE_MS);
      expect(await rig.exec("select * from dedupe_steps")).toEqual([]);
    });

    test("leaves no row for a key with ttlMs 0", async () => {
      const { call } = payments(rig);
      await call('keyedMutex(item: "tea", key: "a")', TIMEOUT);
      expect(await call('keyedMutex(item: "tea", key: "b")', { caller: "bob" })).toBe("ATTEMPT_UNFINISHED");
      await call('keyedMutex(item: "tea", key: "a")');

      expect(await call('keyedMutex(item: "tea", key: "b")')).toEqual(["charge 2", "tea #2"]);
    });

    test("with no once ends with the resolver's success, and is replayed", async () => {
      const charge = vi.fn(() => "charged");
      const context = running(async ({ step }) => `${await step("charge", charge)}!`);

      expect([await rig.call(pay(), context), await rig.call(pay(), context)]).toEqual([
        "charged!",
        "charged!",
      ]);
      expect(charge).toHaveBeenCalledOnce();
      expect(await payments(rig).unfinished()).toEqual([]);
      expect(await rig.call(pay({ card: "other", key: "new" }))).toBe("DUPLICATE");
    });

    test.each([
      ["by once", (info) => rig.sell(info, "tea")],
      ["by the resolver's success", () => "paid"],
    ])("is not ended %s while a step is unknown", async (_name, ending) => {
      const swallowing = running(({ step }, info) =>
        step("charge", TIMEOUT.charge).catch(() => ending(info)),
      );
      const { call, unfinished } = payments(rig);
      const server = rig.server();

      expect(await server.call(pay(), swallowing)).toBe("ATTEMPT_UNFINISHED");
      expect([await rig.sales(), await unfinished()]).toMatchObject([[], [{ steps: [{ done: false }] }]]);
      expect((await call(pay()))[0]).toBe("charge 1");
    });

    test("is not ended by a resumed call that skips its unknown step", async () => {
      const { call, unfinished } = payments(rig);
      await call(pay(), TIMEOUT);

      expect(await rig.call(pay())).toBe("ATTEMPT_UNFINISHED");
      expect([await rig.sales(), (await unfinished()).length]).toEqual([[], 1]);
    });
  });

  describe("a late try", () => {
    test("whose attempt was committed starts no step, and is replayed", async () => {
      const receipt = vi.fn(() => "sent");
      const flow = (wait?) =>
        running(async ({ step }, info) => {
          await step("charge", () => "charged");
          await wait?.();
          return [await step("receipt", receipt), await rig.sell(info, "tea")];
        });
      const late = await rig.pause((wait) => rig.call(pay(), flow(wait)));
      await rig.call(pay(), flow());

      expect(await late.end()).toEqual(["sent", "tea #1"]);
      expect([receipt.mock.calls.length, await rig.sales()]).toEqual([1, ["tea"]]);
    });

    test.each(["charge", "between"])(
      "paused in %s while its attempt is abandoned commits nothing",
      async (at) => {
        const { call, unfinished } = payments(rig);
        const late = await rig.pause((wait) => call(pay(), { [at]: wait }));
        await call(pay(), { between: decline });

        expect(await late.end("late")).toBe("DUPLICATE_IN_PROGRESS");
        expect([await rig.sales(), await unfinished()]).toEqual([[], []]);
      },
    );

    test("neither abandons nor commits the attempt that followed its own", async () => {
      const { call, unfinished } = payments(rig);
      const abandoning = await rig.pause((wait) =>
        call(pay(), { between: (claim) => wait().then(() => decline(claim)) }),
      );
      const committing = await rig.pause((between) => call(pay(), { between }));
      await call(pay(), { between: decline });
      await call(pay(), { between: () => fail() });
      const successor = await unfinished();

      await abandoning.end();
      expect(await committing.end()).toBe("DUPLICATE_IN_PROGRESS");
      expect([successor.length, await unfinished()]).toEqual([1, successor]);
      expect(await call(pay())).toEqual(["charge 2", "tea #1"]);
    });
  });

  describe("an operator", () => {
    test("sees the open attempts, oldest first", async () => {
      const { server, keys, unfinished } = payments(rig);
      const { call } = server({ tenant: () => "acme 😀" });
      for (const caller of ["zoe", "ann", "bob"]) await call(pay({ item: caller }), { ...TIMEOUT, caller });
      const [first, ...rest] = await unfinished({ olderThanMs: 0, limit: 2 });

      expect(first).toEqual({
        id: expect.any(String),
        field: "Mutation.pay",
        tenant: "acme 😀",
        caller: "zoe",
        startedAt: expect.anything(),
        steps: [{ name: "charge", key: keys[0], done: false }],
      });
      expect(Math.abs(new Date(first.startedAt).getTime() - Date.now())).toBeLessThan(60_000);
      expect(rest).toMatchObject([{ caller: "ann" }]);
      expect(await unfinished({ olderThanMs: 600_000 })).toEqual([]);
    });

    test("cannot abandon an attempt whose slow step has just stored its value", async () => {
      const { call, server, unfinished } = payments(rig);
      const slow = await rig.pause((charge) => call(pay(), { charge, between: () => fail() }));
      await ageAttempts(rig, GRACE_MS + 1000);
      const [{ id }] = await unfinished();
      await slow.end("charged");

      expect(await server().dedupe.abandon(id)).toBe(false);
    });

    test("can abandon an attempt only once no try has started a step within the grace", async () => {
      const { call, server, unfinished } = payments(rig);
      const { dedupe } = server();
      await call(pay(), TIMEOUT);
      const [{ id }] = await unfinished();
      await ageAttempts(rig, GRACE_MS + 1000);
      await call(pay(), TIMEOUT);
      expect([await dedupe.abandon(id), (await unfinished()).length]).toEqual([false, 1]);

      await ageAttempts(rig, GRACE_MS + 1000);
      expect([await dedupe.abandon(id), await unfinished()]).toEqual([true, []]);
      expect(await call(pay({ card: "other" }))).toEqual(["charge 2", "tea #1"]);
    });
  });
}
