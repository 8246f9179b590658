import { expect, test } from "vitest";
import { loadSimulation } from "./load.js";

const simulation = await loadSimulation();

test("every promise holds in the first 2,000 schedules", async () => {
  const failure = await simulation.firstFailure(1, 2000);
  const history = failure ? await simulation.historyOf(failure.seed) : [];
  expect(failure, history.join("\n")).toBeUndefined();
});

test("a seed repeats its schedule exactly, whatever has run before it", async () => {
  const seeds = Array.from({ length: 100 }, (_, index) => index + 1);
  const histories: string[] = [];
  for (const seed of seeds) histories.push((await simulation.historyOf(seed)).join("\n"));

  const fresh = await loadSimulation();
  for (const seed of seeds.toReversed())
    expect((await fresh.historyOf(seed)).join("\n")).toBe(histories[seed - 1]);
  expect(new Set(histories).size).toBe(seeds.length);
});

test("every kind of fault and of operation takes part", async () => {
  const unseen = new Set([
    ...["(slow)", "(slow reply)", "(lost)", "(lost reply)", "(late)", "(resent)"],
    ...["is paused", "dies", "is cut", "is wiped", "lock timeout", "idle timeout", "sweeps a row"],
    ...["has forgotten [id", "delete booking", "answers DECLINED", "resolves a step", "abandon gives true"],
    ...["under observe", "under off", "is left open", "approves", "cancels intent", "refunds intent"],
    ...["the webhook has written", "the job has written", "finds it undoing", '"card":"credit"'],
  ]);
  for (let seed = 1; seed <= 5000 && unseen.size > 0; seed++) {
    const history = (await simulation.historyOf(seed)).join("\n");
    for (const text of unseen) if (history.includes(text)) unseen.delete(text);
  }
  expect([...unseen]).toEqual([]);
});
