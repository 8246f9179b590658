// What an operator, a webhook or a job does with open attempts.
import type { Resumption } from "../../engine/database-guard.js";
import { checkOptions, integer } from "../../options.js";
import { Rejection, unavailable } from "../../rejections.js";
import type { UnfinishedAttempt, UnfinishedOptions } from "../../types.js";
import { isContention, isOutage, throwWithAdvice } from "../errors.js";
import { awaited } from "../program.js";
import type { LedgerContext } from "../protocol/once.js";
import { graceMsOf } from "../protocol/rows.js";
import { Attempt, deserialized, serialized, UNDO } from "./attempt.js";

/** An id as it may have been pasted from a log. */
const tidy = (id: string): string => String(id).trim().toLowerCase();

/** An attempt that has been through JSON has its time as text. */
const startOf = (attempt: unknown): number => new Date((attempt as UnfinishedAttempt)?.startedAt).getTime();

function listed({ id, state, startedAt, steps, isUndoing }: Attempt): UnfinishedAttempt {
  return {
    id,
    field: state.field,
    tenant: state.tenant,
    caller: state.caller,
    startedAt: new Date(startedAt),
    steps: steps.map(({ name, key, value }) => ({ name, key, done: value !== undefined })),
    ...(isUndoing && { undoing: true }),
  };
}

export async function listUnfinished(
  { database }: LedgerContext,
  options: UnfinishedOptions = {},
): Promise<UnfinishedAttempt[]> {
  checkOptions("unfinished", options, {
    olderThanMs: integer(0, Number.MAX_SAFE_INTEGER),
    limit: integer(1),
    after: [
      "the last attempt of the page before",
      (value) => typeof (value as UnfinishedAttempt)?.id === "string" && !Number.isNaN(startOf(value)),
    ],
  });
  const { olderThanMs = 0, limit = 100, after } = options;
  const rows = await database
    .attempts(olderThanMs, limit, after && { id: after.id, startedAt: startOf(after) })
    .catch(throwWithAdvice);
  return rows.map((row) => listed(Attempt.from(row)));
}

/** For `resume`, which rejects as a call does. Undefined if no such attempt is open. */
export async function findAttempt(
  { database, settings }: LedgerContext,
  id: string,
): Promise<Resumption | undefined> {
  const found = await Attempt.change(database, tidy(id), (_tx, attempt) => awaited(attempt)).catch(
    (cause) => {
      if (isContention(cause))
        throw new Rejection(
          "DUPLICATE_IN_PROGRESS",
          "ledger",
          "Another try of the attempt is still running.",
        );
      throw isOutage(cause) ? Object.assign(unavailable("ledger"), { cause }) : cause;
    },
  );
  if (!found) return undefined;
  const steps = found.steps.map(({ name, key, value }) =>
    value === undefined
      ? { name, key, done: false }
      : { name, key, done: true, value: deserialized(value, settings) },
  );
  const resumes = {
    attemptId: found.id,
    seenSteps: steps.filter(({ done }) => done).map(({ name }) => name),
  };
  const call = { identity: found.identity, tenant: found.state.tenant, resumes };
  return { attempt: { ...listed(found), steps }, call };
}

export async function resolveStep(
  { database, settings }: LedgerContext,
  id: string,
  name: string,
  value: unknown,
): Promise<void> {
  const text = serialized(value, settings);
  const wasOpen = await Attempt.change(database, tidy(id), function* (tx, attempt) {
    const step = name === UNDO ? undefined : attempt.step(name);
    if (!step) throw new Error(`resolveStep: the attempt has started no step named "${name}".`);
    // A try may already have acted on the stored value.
    if (step.value !== undefined && step.value !== text)
      throw new Error(`resolveStep: the step "${name}" is done, and has another value.`);
    attempt.finish(step, text);
    yield* attempt.save(tx);
    return true;
  });
  if (!wasOpen) throw new Error(`resolveStep: no attempt with the id "${id}" is open.`);
}

/** A try that started a step this recently may still be about to send it. */
function mayStillBeSent({ steps, ageMs }: Attempt, graceMs: number): boolean {
  return steps.some(({ lastStartMs }) => ageMs - lastStartMs <= graceMs);
}

export async function abandonAttempt({ database, settings }: LedgerContext, id: string): Promise<boolean> {
  const graceMs = graceMsOf(settings);
  const ended = await Attempt.change(database, tidy(id), function* (tx, attempt) {
    if (attempt.isUndoing || mayStillBeSent(attempt, graceMs)) return false;
    yield* tx.lock(attempt.digests);
    yield* attempt.abandon(tx, graceMs);
    return true;
  });
  return ended ?? false;
}
