// A booking is cancelled while the store cannot be told, and the very same request then books again.
import { expect, test } from "vitest";
import { memoryStore } from "../../src/dedupe/index.js";
import { guarded } from "../library/harness.js";
import { openSqlite } from "./rig.js";

const SDL = `type Mutation {
  book(seat: Int): Json @dedupe(keys: ["seat"], permanent: true, onDuplicate: REPLAY)
}`;

test.each([undefined, "a secret"])("a repeat gets the new booking, with the secret %s", async (secret) => {
  const rig = await openSqlite();
  const resolve = async (_, info) => ({ booking: await rig.sell(info, "seat") });
  const start = (store) => guarded(SDL, { store, secret, resolve, ledger: rig.ledger });
  const [cutOff, other] = [start(memoryStore()), start(memoryStore())];
  const book = ({ call }) => call("book(seat: 1)");

  const first = { booking: "seat #1" };
  expect([await book(cutOff), await book(cutOff), cutOff.runs.length]).toEqual([first, first, 1]);
  await other.dedupe.forget("Mutation.book", { seat: 1 });
  expect(await book(other)).toEqual({ booking: "seat #2" });

  expect([await book(cutOff), await book(cutOff)]).toEqual(Array(2).fill({ booking: "seat #2" }));
  expect(rig.callbacks()).toBe(2);
});
