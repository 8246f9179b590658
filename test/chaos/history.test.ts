import { expect, test } from "vitest";
import { check, type Intent } from "./history.js";

const NONE = { duplicated: [], lost: [], disagreeing: [], refused: [], partial: [] };

const intent = (note: string, ...answers: { id?: string; refusal?: string }[]): Intent => ({
  note,
  startedAt: 0,
  setbacks: [],
  calls: answers.map((answer) => ({ ...answer, tookMs: 1 })),
});
const row = (id: string, note: string, missing = 0) => ({ id, note, missing });

test("an order whose customer gave up may or may not exist", () => {
  const intents = [intent("a", { id: "1" }, { id: "1" }), intent("b", {}), intent("c", {})];
  expect(check(intents, [row("1", "a"), row("2", "b")])).toEqual(NONE);
});

test("a second row is a duplicate even if nobody was told of it", () => {
  expect(check([intent("a", { id: "1" })], [row("1", "a"), row("2", "a")])).toEqual({
    ...NONE,
    duplicated: ["a: rows [1,2], answers [1]"],
  });
});

test("an acknowledged order is lost if its id is missing or another order's", () => {
  const intents = [intent("a", { id: "1" }), intent("b", { id: "1" }), intent("c", { id: "2" })];
  expect(check(intents, [row("1", "a")])).toEqual({
    ...NONE,
    lost: ["b: rows [], answers [1]", "c: rows [], answers [2]"],
  });
});

test("two ids for one order, a final refusal and missing items are each found", () => {
  const intents = [intent("a", { id: "1" }, { id: "2" }, { refusal: "DUPLICATE" })];
  expect(check(intents, [row("1", "a", 2)])).toMatchObject({
    disagreeing: ["a: rows [1], answers [1,2]"],
    refused: ["a: DUPLICATE"],
    partial: ["a: row 1"],
  });
});
