import { expect, test } from "vitest";
import { claimOf } from "../../src/dedupe/index.js";
import { describeLedgers, fail, warningsOf } from "./rig.js";

describeLedgers("a call", (open) => {
  test("is rejected by a live row, which names the key, and leaves nothing behind", async () => {
    const rig = await open();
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
    const rig = await open();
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

  test("keeps no key in the store when its resolver swallows the ledger's rejection", async () => {
    const rig = await open();
    await rig.call('reject(item: "tea")');
    const late = rig.server({ resolve: ({ item }, info) => rig.sell(info, item).catch(() => "sold out") });

    expect(await late.call('reject(item: "tea")')).toBe("sold out");
    expect(await late.dedupe.inspect("Mutation.reject", { item: "tea" })).toMatchObject([
      { heldIn: ["ledger"] },
    ]);
  });

  test("never gets the result of another request or another caller", async () => {
    const rig = await open();
    await rig.call('replay(item: "tea")');

    expect(await rig.call('replay(item: "tea", note: "other")')).toBe("DUPLICATE");
    expect(await rig.call('replay(item: "tea")', { caller: "bob" })).toBe("DUPLICATE");
  });

  test("under a used idempotency key is replayed, or refused if its arguments differ", async () => {
    const rig = await open();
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
    const rig = await open();
    const server = rig.server({ isFailure: (result) => result === "declined" });

    expect(await server.call('replay(item: "tea")', { finish })).toBe(answer);
    expect([await rig.sales(), await rig.claims()]).toEqual([[], []]);
    expect(await server.call('replay(item: "tea")')).toBe("tea #2");
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("is not acknowledged when isFailure rolled it back but passes the resolver's result", async () => {
    const rig = await open();
    const resolve = async ({ item }, info, { finish }) => ({ sale: await rig.sell(info, item, finish) });
    const { call } = rig.server({ resolve, isFailure: (result) => result === "declined" });

    expect(await call('replay(item: "tea")', { finish: () => "declined" })).toMatch(/were rolled back/);
    // A returned Error is the callback's own way to roll back, and the resolver may make of it what it likes.
    expect(await call('replay(item: "tea")', { finish: () => new Error() })).toHaveProperty("sale");
    expect(await rig.sales()).toEqual([]);
  });

  test("keeps its commit when the resolver fails later", async () => {
    const rig = await open();
    const server = rig.server();
    const resolve = ({ item }, info) => rig.sell(info, item).then(() => fail());

    expect(await server.call('replay(item: "tea")', { resolve })).toBe("failed");
    expect(await server.call('replay(item: "tea")')).toBe("tea #1");
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("cannot write through its transaction once that has ended", async () => {
    const rig = await open();
    const late = [];
    const finish = (tx) => {
      const builtInTime = rig.insert(tx, "late");
      return late.push(
        () => builtInTime,
        () => rig.insert(tx, "later"),
      );
    };
    await rig.call('reject(item: "tea")', { finish });

    for (const write of late) await expect((async () => await write())()).rejects.toThrow();
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("may use once only once, and only on a guarded field", async () => {
    const rig = await open();
    const resolve = (_args, info) => rig.sell(info, "tea").then(() => rig.sell(info, "milk"));

    expect(await rig.call('mutex(item: "tea")', { resolve })).toMatch(/twice in one call to Mutation.mutex/);
    expect(await rig.call('unguarded(item: "jam")')).toMatch(/Mutation.unguarded, which is not guarded/);
    expect(await rig.sales()).toEqual(["tea"]);
  });

  test("warns once of a ledger that createDedupe was not given", async () => {
    const server = (await open()).server({ ledger: undefined });

    await server.call('mutex(item: "tea")');
    await server.call('mutex(item: "tea")');
    expect(warningsOf(server)).toEqual(["LEDGER_NOT_REGISTERED"]);
  });

  test("among many with no lock, is the only one to write", async () => {
    const rig = await open();
    const race = (field) => Promise.all(Array.from({ length: 30 }, () => rig.call(field)));

    expect(new Set(await race('replay(item: "tea")'))).toEqual(new Set(["tea #1"]));
    expect((await race('reject(item: "jam")')).filter((answer) => answer !== "DUPLICATE")).toEqual([
      "jam #2",
    ]);
    expect(await rig.sales()).toEqual(["jam", "tea"]);
    expect(await rig.claims()).toHaveLength(2);
  });

  test("takes one row for each distinct element of a list, or none at all", async () => {
    const rig = await open();
    const thousand = Array.from({ length: 1000 }, (_, seat) => seat);

    expect(await rig.call(`seats(item: "a", seats: [${thousand}])`)).toBe("a #1");
    expect(await rig.call('seats(item: "b", seats: [1000, 999])')).toBe("DUPLICATE");
    expect(await rig.call('seats(item: "c", seats: [1000, 1000])')).toBe("c #2");
    expect(await rig.call('seats(item: "d", seats: [])')).toBe("d #3");
    expect(await rig.claims()).toHaveLength(1001);
  });

  test("gets a stored result back whole, whatever text and types it holds", async () => {
    const rig = await open();
    const texts = [
      "'); drop table sales; --",
      '"$1" ? $$',
      "\\",
      "\\'",
      "\\u0000",
      "a\0b",
      "\\\ud800",
      "\udc00😀",
    ];
    const result = {
      texts,
      names: Object.fromEntries(texts.map((text) => [text, undefined])),
      typed: new Map([[new Date(5), 2n ** 70n]]),
    };
    await rig.call('replay(item: "tea")', { finish: () => result });

    expect(await rig.call('replay(item: "tea")')).toStrictEqual(result);
  });

  test("stores what the codec encodes, and replays what it decodes", async () => {
    const rig = await open();
    const codec = { encode: ({ id }) => id, decode: async (id, { caller }) => ({ id, loadedFor: caller }) };
    await rig.server({ codec }).call('replay(item: "tea")', { finish: () => ({ id: 7, card: "4242" }) });

    expect(await rig.claims()).toMatchObject([{ result: expect.not.stringContaining("4242") }]);
    expect(await rig.server({ codec }).call('replay(item: "tea")')).toEqual({ id: 7, loadedFor: "ann" });
  });

  test.each([
    ["a class instance", new (class Sale {})()],
    ["over 1 MiB", "x".repeat(2 ** 20)],
  ])("commits a result that is %s, warns once, and its duplicate is rejected", async (_name, result) => {
    const rig = await open();
    const first = rig.server();

    expect(await first.call('replay(item: "tea")', { finish: () => result })).toBe(result);
    expect(warningsOf(first)).toEqual(["RESULT_NOT_STORED"]);
    expect(await rig.call('replay(item: "tea")')).toBe("DUPLICATE");
    expect(await rig.sales()).toEqual(["tea"]);
  });
});
