// The one suite that every ledger passes. The tests that wait for seconds are in test/stacks/ledger.
import { attemptEndings } from "./attempt-endings.js";
import { calls } from "./calls.js";
import { endings } from "./endings.js";
import { finishingLater, resumeRules } from "./finishing-later.js";
import { lateWrites } from "./late-writes.js";
import { modes } from "./modes.js";
import { postgresSettings } from "./postgres-settings.js";
import { races } from "./races.js";
import { releasedData } from "./released.js";
import { results } from "./results.js";
import { rows } from "./rows.js";
import { seats } from "./seats.js";
import { sqlErrors } from "./sql-errors.js";
import { stepRules } from "./step-rules.js";
import { steps } from "./steps.js";
import { tables } from "./tables.js";
import { testKit } from "./test-kit.js";
import { undoRules } from "./undo.js";

export const LEDGER_SUITE = [
  calls,
  results,
  rows,
  races,
  sqlErrors,
  lateWrites,
  postgresSettings,
  seats,
  releasedData,
  tables,
  steps,
  finishingLater,
  modes,
  testKit,
];

/** The parts that depend on how an adapter and a dialect work together. */
export const SHORT_SUITE = [races, sqlErrors, lateWrites, tables, steps, finishingLater, testKit];

/** For one ledger of each dialect. */
export const STEP_RULES = [endings, stepRules, attemptEndings, resumeRules, undoRules];
