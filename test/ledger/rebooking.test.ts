// A booking is cancelled and made again by the very same request, while one store hears of neither.
import { describe, expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { guarded } from "../library/harness.js";
import { newLedger } from "./in-memory.js";

const SDL = `type Mutation { book(seat: Int): Json @dedupe(keys: ["seat"], permanent: true, onDuplicate: REPLAY) }`;
const codec = { encode: (result) => JSON.stringify(result), decode: (text) => JSON.parse(text) };

describe.each([
  ["plain", {}],
  ["encoded", { codec }],
  ["encrypted", { secret: "s" }],
])("with %s results", (_name, options) => {
  function start() {
    const ledger = newLedger();
    let bookings = 0;
    const resolve = async (_args, info) => ({ booking: await ledger.once(info, () => ++bookings) });
    return [1, 2].map(() => guarded(SDL, { store: memoryStore(), ledger, resolve, ...options }));
  }

  test("a repeat is replayed by the store while its row stands", async () => {
    const [{ call, runs }] = start();
    const answers = [await call("book(seat: 1)"), await call("book(seat: 1)")];

    expect([answers, runs.length]).toEqual([[{ booking: 1 }, { booking: 1 }], 1]);
  });

  test("a repeat gets the new booking, never the cancelled one", async () => {
    const [stale, other] = start();
    await stale.call("book(seat: 1)");
    await other.dedupe.forget("Mutation.book", { seat: 1 });
    await other.call("book(seat: 1)");

    expect(await stale.call("book(seat: 1)")).toEqual({ booking: 2 });
  });
});
