// npm run simulate
import { Command, Option } from "commander";
import { atLeast } from "../support/flags.js";
import { GUARDS } from "./guards.js";
import { loadSimulation } from "./load.js";

const PROGRESS_EVERY = 50_000;

const { schedules, seed, without, history } = new Command("npm run simulate --")
  .description("Runs the library as several servers under seeded faults, and checks its guarantees.")
  .option("--schedules <count>", "how many schedules to run, each with the next seed", atLeast(1), 10_000)
  .option("--seed <number>", "the first schedule's seed", atLeast(1), 1)
  .addOption(new Option("--without <guard>", "take a guard out of the library").choices(Object.keys(GUARDS)))
  .option("--history", "print what happens in the first schedule, even if it passes")
  .parse()
  .opts();

const count = (value: number): string => value.toLocaleString("en-US");
const simulation = await loadSimulation(without);
const startedAt = performance.now();
if (history) console.log((await simulation.historyOf(seed)).join("\n"));

for (let done = 0; done < schedules; ) {
  const batch = Math.min(PROGRESS_EVERY, schedules - done);
  const failure = await simulation.firstFailure(seed + done, batch);
  if (failure) {
    console.log((await simulation.historyOf(failure.seed)).join("\n"));
    console.log(`\nSchedule ${count(failure.seed - seed + 1)} broke "${failure.promise}": ${failure.detail}`);
    const flags = `--seed ${failure.seed} --schedules 1${without ? ` --without ${without}` : ""}`;
    console.log(`To repeat it: npm run simulate -- ${flags}`);
    process.exitCode = 1;
    break;
  }
  done += batch;
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  console.log(
    `Every promise held in ${count(done)} schedules, seeds ${seed} to ${seed + done - 1} (${seconds} s).`,
  );
}
