// The order in which test files start, and a report of where the time went.
import { relative } from "node:path";
import { BaseSequencer, type Reporter, type TestModule, type TestSpecification } from "vitest/node";

/** A fresh clone has no record of durations, and a slow file that starts last would run alone at the end. */
const SLOWEST_FIRST = [
  "chaos/chaos",
  "package/",
  "system/",
  "ledger/",
  "stacks/",
  "stores/",
  "examples/",
  "app/",
];
const REPORTED_FILES = 20;

function rank({ moduleId }: TestSpecification): number {
  const index = SLOWEST_FIRST.findIndex((start) => moduleId.includes(`/test/${start}`));
  return index < 0 ? SLOWEST_FIRST.length : index;
}

export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

function secondsOf(file: TestModule): number {
  const { collectDuration, duration } = file.diagnostic();
  return (collectDuration + duration) / 1000;
}

/** Ends a run of many files with a list of the slowest. */
export const slowestFiles: Reporter = {
  onTestRunEnd(files) {
    if (files.length <= REPORTED_FILES) return;
    console.log("\nThe slowest files:");
    for (const file of files.toSorted((a, b) => secondsOf(b) - secondsOf(a)).slice(0, REPORTED_FILES)) {
      const path = relative(file.project.config.root, file.moduleId);
      console.log(`${secondsOf(file).toFixed(0).padStart(5)} s  ${path} (${file.project.name})`);
    }
  },
};
