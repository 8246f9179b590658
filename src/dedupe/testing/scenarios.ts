import { setTimeout as sleep } from "node:timers/promises";
import { areEqual, type Counts, change, describe, exceeds, NOTHING, sum } from "./counts.js";
import {
  type Diagnosis,
  KEPT_AFTER_ROLLBACK,
  NOT_GUARDED,
  UNEVEN_COUNT,
  whyNotWritten,
  whyRepeated,
  whyRepeatedWithoutStore,
  whySurvivedRollback,
} from "./diagnosis.js";
import type { Sent, Subject } from "./subject.js";

export interface Failure extends Diagnosis {
  /** What happened, with its counts. */
  readonly finding: string;
}

/** `lone` is the first call, which has shown what one write does. */
type Scenario = (subject: Subject, lone: Sent) => Promise<Failure | undefined>;

const RACERS = 20;
/** Some clients merge equal requests, or send only a few at a time, so not every racer may come. */
const MAX_GATHERING_MS = 1000;
/** Time for the last racer to get from the guard to the store. */
const HEAD_START_MS = 25;

function failure(what: string, actual: Counts, expected: Counts, diagnosis: Diagnosis): Failure {
  return { finding: `${what}: expected ${describe(expected)}, but got ${describe(actual)}.`, ...diagnosis };
}

/** Fails unless a request that has not been sent before writes as the lone call did. */
function unlessWritten(what: string, sent: Sent, lone: Sent): Failure | undefined {
  if (areEqual(sent.wrote, lone.wrote)) return undefined;
  return failure(what, sent.wrote, lone.wrote, whyNotWritten(sent) ?? UNEVEN_COUNT);
}

/** Holds each resolver until all racers have come, so that the calls overlap however quick it is. */
function startingGate(): () => Promise<unknown> {
  let arrived = 0;
  let open: () => void;
  const allArrived = new Promise<void>((resolve) => {
    open = resolve;
  });
  let gate: Promise<unknown> | undefined;
  return () => {
    if (++arrived === RACERS) open();
    gate ??= Promise.race([allArrived, sleep(MAX_GATHERING_MS, undefined, { ref: false })]).then(() =>
      sleep(HEAD_START_MS),
    );
    return gate;
  };
}

export const SCENARIOS = {
  async distinct(subject, lone) {
    const first = await subject.send(subject.newRequest());
    const second = await subject.send(subject.newRequest());
    const wrote = sum(first.wrote, second.wrote);
    const expected = sum(lone.wrote, lone.wrote);
    if (areEqual(wrote, expected)) return undefined;
    const diagnosis = whyNotWritten(first) ?? whyNotWritten(second) ?? UNEVEN_COUNT;
    return failure("Two different requests", wrote, expected, diagnosis);
  },

  async race(subject, lone) {
    const what = `${RACERS} equal requests at once`;
    const sent = await subject.send(subject.newRequest(), { copies: RACERS, holdResolver: startingGate() });
    if (!exceeds(sent.wrote, lone.wrote)) return unlessWritten(what, sent, lone);
    return failure(what, sent.wrote, lone.wrote, whyRepeated(sent.traces));
  },

  async retry(subject, lone) {
    const request = subject.newRequest();
    const first = await subject.send(request);
    const repeat = await subject.send(request);
    if (areEqual(repeat.wrote, NOTHING)) return unlessWritten("A new request", first, lone);
    const diagnosis = whyRepeated([...first.traces, ...repeat.traces]);
    return failure("A repeat after the answer", repeat.wrote, NOTHING, diagnosis);
  },

  async storeLost(subject, lone) {
    const request = subject.newRequest();
    const first = await subject.send(request);
    const repeat = await subject.send(request, { storeLost: true });
    if (!areEqual(repeat.wrote, NOTHING)) {
      const diagnosis = whyRepeatedWithoutStore([...first.traces, ...repeat.traces]);
      return failure("A repeat that found the store empty", repeat.wrote, NOTHING, diagnosis);
    }
    // A unique index passes every count, even where the directive does nothing at all.
    if (lone.traces.length === 0) return { finding: "There was no store to lose.", ...NOT_GUARDED };
    return unlessWritten("A new request", first, lone);
  },

  async rollback(subject, lone) {
    if (!lone.traces.some(({ usedOnce }) => usedOnce)) return undefined;
    const what = "A rolled-back call and its retry";
    const request = subject.newRequest();
    const failed = await subject.send(request, { rollback: true });
    // The retry comes in any case, so that no attempt is left open.
    const retry = await subject.send(request);
    const total = sum(failed.wrote, retry.wrote);
    if (failed.traces.some(({ usedStep }) => usedStep)) {
      // What a step has done, such as a charge, rightly outlasts the rollback. So only the total can be judged.
      if (exceeds(total, lone.wrote))
        return failure(what, total, lone.wrote, whySurvivedRollback(change(lone.wrote, total), lone.wrote));
    } else if (!areEqual(failed.wrote, NOTHING)) {
      const diagnosis = whySurvivedRollback(failed.wrote, lone.wrote);
      return failure("A call whose transaction was rolled back", failed.wrote, NOTHING, diagnosis);
    }
    const wasRefused = retry.traces.length > 0 && !retry.traces.some(({ ranResolver }) => ranResolver);
    if (wasRefused && failed.traces.some(({ usedOnce }) => usedOnce))
      return failure(what, total, lone.wrote, KEPT_AFTER_ROLLBACK);
    return unlessWritten(what, { ...retry, wrote: total }, lone);
  },
} satisfies Record<string, Scenario>;
