// The session's state machine, as tables: every state against every event, and against every ending of a resolver.
import { expect, test } from "vitest";
import { keysAfter, next, OBJECTIONS, verdictOf } from "../../src/dedupe/ledger/protocol/state.js";

/** Rows by state, and cells by column. A dot is "the state stays", or "the resolver's ending stands". */
function table(text: string) {
  const [columns, ...rows] = text
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  expect(rows.map(([state]) => state).sort()).toEqual(Object.keys(OBJECTIONS).sort());
  return rows.flatMap(([state, ...cells]) => {
    expect(cells).toHaveLength(columns.length);
    return cells.map((cell, index) => [state, columns[index], cell]);
  });
}

/** A cell that starts with "!" is an objection: the action throws. */
const ACTIONS = table(`
                         step          once               leaveOpen    abandon      undo
  unused                 inAttempt     inOnce             .            abandoning   undoing
  inAttempt              .             inOnce             leftOpen     abandoning   undoing
  leftOpen               .             inOnce             .            abandoning   undoing
  stepNotStarted         .             inOnce             leftOpen     abandoning   undoing
  rolledBack             !stepTooLate  inOnce             leftOpen     abandoning   undoing
  rolledBackByIsFailure  !stepTooLate  inOnce             leftOpen     abandoning   undoing
  inOnce                 !stepTooLate  !onceTwice         !insideOnce  !insideOnce  !insideOnce
  abandoning             !stepTooLate  !onceAfterAbandon  .            .            undoing
  abandoned              !stepTooLate  !onceAfterAbandon  .            .            undoing
  undoing                !undoing      !undoing           leftOpen     !undoing     .
  undoingAfterRefusal    !undoing      !undoing           .            !undoing     .
  committed              !stepTooLate  !onceTwice         .            .            undoFoundCommitted
  undoFoundCommitted     !stepTooLate  !onceTwice         .            .            .
  replayed               .             replayedByOnce     .            .            overtaken
  replayedByOnce         !stepTooLate  !onceTwice         .            .            overtaken
  overtaken              .             .                  .            .            .
  refused                .             .                  .            .            undoingAfterRefusal`);

const OUTCOMES = table(`
                         stepNotStarted  committed  rolledBack  rolledBackByIsFailure  abandoned  replayed        refused
  unused                 .               committed  .           .                      abandoned  replayed        refused
  inAttempt              stepNotStarted  committed  .           .                      abandoned  replayed        refused
  leftOpen               .               committed  .           .                      abandoned  replayed        refused
  stepNotStarted         .               committed  .           .                      abandoned  replayed        refused
  rolledBack             .               committed  .           .                      abandoned  replayed        refused
  rolledBackByIsFailure  .               committed  .           .                      abandoned  replayed        refused
  inOnce                 .               committed  rolledBack  rolledBackByIsFailure  .          replayedByOnce  refused
  abandoning             .               .          rolledBack  .                      abandoned  overtaken       refused
  abandoned              .               .          .           .                      .          .               .
  undoing                .               .          .           .                      abandoned  overtaken       refused
  undoingAfterRefusal    .               .          .           .                      refused    overtaken       refused
  committed              .               .          .           .                      .          .               .
  undoFoundCommitted     .               .          .           .                      .          .               .
  replayed               .               .          .           .                      .          .               refused
  replayedByOnce         .               .          .           .                      .          .               .
  overtaken              .               .          .           .                      .          .               .
  refused                .               .          .           .                      .          .               .`);

const ENDINGS = table(`
                         succeeded          failed        threw
  unused                 .                  .             .
  inAttempt              commit             .             .
  leftOpen               .                  .             .
  stepNotStarted         failed             .             .
  rolledBack             failed             .             .
  rolledBackByIsFailure  falseSuccess       .             .
  inOnce                 failed             .             .
  abandoning             failed             .             .
  abandoned              .                  .             .
  undoing                attemptUnfinished  .             .
  undoingAfterRefusal    rejection          rejection     rejection
  committed              .                  .             .
  undoFoundCommitted     ownCommit          ownCommit     ownCommit
  replayed               storedResult       .             .
  replayedByOnce         replayed           .             .
  overtaken              storedResult       storedResult  storedResult
  refused                rejection          rejection     rejection`);

const KEYS = table(`
                         withoutSteps    withSteps
  unused                 followResolver  free
  inAttempt              free            free
  leftOpen               free            free
  stepNotStarted         free            free
  rolledBack             followResolver  free
  rolledBackByIsFailure  followResolver  free
  inOnce                 followResolver  free
  abandoning             free            free
  abandoned              free            free
  undoing                free            free
  undoingAfterRefusal    free            free
  committed              deferToLedger   deferToLedger
  undoFoundCommitted     deferToLedger   deferToLedger
  replayed               free            free
  replayedByOnce         free            free
  overtaken              free            free
  refused                free            free`);

const CARRIED = {
  committed: { value: "row", keys: "deferToLedger" },
  replayed: { replay: "stored" },
  refused: { rejection: "DUPLICATE" },
};
const CARRIES_AS = {
  undoFoundCommitted: "committed",
  replayedByOnce: "replayed",
  overtaken: "replayed",
  undoingAfterRefusal: "refused",
};

/** A state or an event with what it carries. Frozen, so that a move that changed it in place would throw. */
const of = (kind) => Object.freeze({ kind, ...CARRIED[CARRIES_AS[kind] ?? kind] });

test.each([...ACTIONS, ...OUTCOMES])("in %s, %s gives %s", (state, event, cell) => {
  const objection = cell.startsWith("!") ? cell.slice(1) : undefined;
  expect(OBJECTIONS[state][event]).toBe(objection);
  if (!objection) expect(next(of(state), of(event))).toEqual(of(cell === "." ? state : cell));
});

test.each(ENDINGS)("in %s, a resolver that %s gives %s", (state, ending, cell) => {
  expect(verdictOf(of(state), ending).kind).toBe(cell === "." ? "asResolved" : cell);
});

test.each(KEYS)("in %s, the keys of a call %s: %s", (state, steps, cell) => {
  expect(keysAfter(of(state), steps === "withSteps")).toBe(cell);
});
