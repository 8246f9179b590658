import { AssertionError } from "node:assert";
import { TEST_SEAM, type TestSeam } from "../engine/test-seam.js";
import { A_FUNCTION, checkOptions } from "../options.js";
import { ignore } from "../promises.js";
import type { Dedupe } from "../types.js";
import { areEqual, NOTHING } from "./counts.js";
import { NOT_COUNTED, whyNotWritten } from "./diagnosis.js";
import { type Failure, SCENARIOS } from "./scenarios.js";
import { Subject } from "./subject.js";

/** Drivers give a `count(*)` as any of these. */
type Count = number | bigint | string;
type Counted = Count | Readonly<Record<string, Count>>;
type ScenarioName = "distinct" | "race" | "retry" | "storeLost" | "rollback";

export interface WritesOnceOptions {
  /** The one that guards the mutation, in this process. */
  dedupe: Dedupe;
  /** Sends the mutation, and settles once it is answered. Equal `n`, equal request. It may throw on a rejection. */
  send(n: number): unknown;
  /** Counts what the mutation writes: one number, or one for each table. */
  count(): Counted | PromiseLike<Counted>;
  /** Default: all of them. */
  scenarios?: readonly ScenarioName[] | undefined;
}

const NAMES = Object.keys(SCENARIOS) as ScenarioName[];

/** The last assertion on each `dedupe`. They take turns, or each would count the other's writes. */
const lastOn = new WeakMap<TestSeam, Promise<unknown>>();

const seamOf = (dedupe: unknown): TestSeam | undefined =>
  (dedupe as { [TEST_SEAM]?: TestSeam } | null)?.[TEST_SEAM];

/** Scenarios that fail for one reason share its paragraph. */
function report(failures: readonly (Failure & { name: string })[]): string {
  const paragraphs = [...new Set(failures.map(({ cause }) => cause))].map((cause) => {
    const alike = failures.filter((failure) => failure.cause === cause);
    const findings = alike.map(({ name, finding }) => `${name}: ${finding}`);
    return [...findings, `  Likely cause: ${cause}`, `  Remedy: ${alike[0]?.remedy}`].join("\n");
  });
  return ["The mutation does not write exactly once.", ...paragraphs].join("\n\n");
}

async function failuresOf(
  subject: Subject,
  names: readonly ScenarioName[],
): Promise<(Failure & { name: string })[]> {
  const lone = await subject.send(subject.newRequest());
  if (areEqual(lone.wrote, NOTHING)) {
    const finding = "It changed no count, so no scenario was run.";
    return [{ name: "A lone call", finding, ...(whyNotWritten(lone) ?? NOT_COUNTED) }];
  }
  const failures = [];
  for (const name of names) {
    const failure = await SCENARIOS[name](subject, lone);
    if (failure) failures.push({ name, ...failure });
  }
  return failures;
}

/**
 * Sends a mutation again and again, also with the store lost and with its transaction rolled back, and rejects
 * with an `AssertionError` unless each request writes once. It empties no store.
 */
export async function assertWritesOnce(options: WritesOnceOptions): Promise<void> {
  const { dedupe = null, send = null, count = null } = options ?? {};
  checkOptions(
    "assertWritesOnce",
    { ...options, dedupe, send, count },
    {
      dedupe: ["what createDedupe returned, or Nest's DedupeService", (value) => seamOf(value) !== undefined],
      send: A_FUNCTION,
      count: A_FUNCTION,
      scenarios: [
        `a list of one or more of ${NAMES.join(", ")}`,
        (value) => Array.isArray(value) && value.length > 0 && value.every((name) => NAMES.includes(name)),
      ],
    },
  );
  const seam = seamOf(dedupe) as TestSeam;
  const subject = new Subject(
    seam,
    (n) => options.send(n),
    () => options.count(),
  );
  const turn = Promise.resolve(lastOn.get(seam)).then(() => failuresOf(subject, options.scenarios ?? NAMES));
  lastOn.set(seam, turn.catch(ignore));
  const failures = await turn;
  // With this operator, test runners print the message and no comparison.
  if (failures.length > 0) throw new AssertionError({ message: report(failures), operator: "fail" });
}
