// What an operator does with attempts whose clients never came back.
import { serialized } from "../../call/results.js";
import { checkOptions, integer } from "../../options.js";
import type { Settings } from "../../settings.js";
import type { Dedupe, UnfinishedAttempt } from "../../types.js";
import type { Database } from "../database.js";
import { throwWithAdvice } from "../errors.js";
import { databaseOf } from "../ledger.js";
import { Attempt } from "./attempt.js";
import { graceMsOf } from "./rows.js";
import { transact } from "./transact.js";

/** Attempts are kept in the ledger that `createDedupe` was given. */
export function registeredDatabase({ ledger }: Settings, user: string): Database {
  const database = databaseOf(ledger);
  if (database) return database;
  throw new Error(`${user} needs a ledger. Pass one to createDedupe as the ledger option.`);
}

export async function listUnfinished(
  settings: Settings,
  options: Parameters<Dedupe["unfinished"]>[0] = {},
): Promise<UnfinishedAttempt[]> {
  checkOptions("unfinished", options, {
    olderThanMs: integer(0, Number.MAX_SAFE_INTEGER),
    limit: integer(1),
  });
  const { olderThanMs = 0, limit = 100 } = options;
  const rows = await registeredDatabase(settings, "unfinished")
    .attempts(olderThanMs, limit)
    .catch(throwWithAdvice);
  return rows.map((row) => {
    const { field, tenant, caller, steps } = Attempt.from(row).state;
    return {
      id: row.id,
      field,
      tenant,
      caller,
      startedAt: new Date(row.startedAt),
      steps: steps.map(({ name, key, value }) => ({ name, key, done: value !== undefined })),
    };
  });
}

/** An id as it may have been pasted from a log. */
const tidy = (id: string): string => String(id).trim().toLowerCase();

export async function resolveStep(
  settings: Settings,
  id: string,
  name: string,
  value: unknown,
): Promise<void> {
  const text = serialized(value, settings);
  await transact(registeredDatabase(settings, "resolveStep"), [], function* (tx) {
    const attempt = yield* Attempt.lock(tx, tidy(id));
    if (!attempt) throw new Error(`resolveStep: no attempt with the id "${id}" is open.`);
    const step = attempt.step(name);
    if (!step) throw new Error(`resolveStep: the attempt has started no step named "${name}".`);
    // A try may already have acted on the stored value.
    if (step.value !== undefined && step.value !== text)
      throw new Error(`resolveStep: the step "${name}" is done, and has another value.`);
    attempt.finish(step, text);
    yield* attempt.save(tx);
  });
}

export async function abandonAttempt(settings: Settings, id: string): Promise<boolean> {
  const graceMs = graceMsOf(settings);
  return transact(registeredDatabase(settings, "abandon"), [], function* (tx) {
    const attempt = yield* Attempt.lock(tx, tidy(id));
    // A try that started a step this recently may still be about to send it.
    if (!attempt || attempt.state.steps.some(({ lastStartMs }) => attempt.ageMs - lastStartMs <= graceMs))
      return false;
    yield* tx.lock(attempt.digests);
    yield* attempt.abandon(tx, graceMs);
    return true;
  });
}
