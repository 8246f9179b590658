import { expect, test } from "vitest";
import { GUARDS, type Guard } from "./guards.js";
import { loadSimulation } from "./load.js";

const whole = await loadSimulation();

test.each(Object.keys(GUARDS) as Guard[])("the simulation finds the fault without %s", async (guard) => {
  const simulation = await loadSimulation(guard);
  const failure = await simulation.firstFailure(1, 100_000, GUARDS[guard].scenario);
  expect(failure).toBeDefined();

  const { seed } = failure as { seed: number };
  expect(await simulation.firstFailure(seed, 1)).toEqual(failure);
  expect(await whole.firstFailure(seed, 1)).toBeUndefined();
});
