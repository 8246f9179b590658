// The state machine of one call's use of the ledger. Everything here is pure. The main paths:
//
//   unused ─step─► inAttempt ─leaveOpen─► leftOpen         (`dedupe.resume` starts in leftOpen)
//      │               │                      │
//      └───────────────┴──────────┬───────────┘
//                                 ├─once────► inOnce ─► committed
//                                 │              └────► rolledBack ─► once, leaveOpen, abandon or undo
//                                 ├─abandon─► abandoning ─► abandoned
//                                 └─undo────► undoing ────► abandoned
//
// Any transaction can also find that the ledger has the call's answer, which then holds for the rest of the call:
// replayed, or refused. A refused call may still abandon or undo an attempt that it had joined.

import type { Ending } from "../../engine/call.js";
import type { KeysAfter } from "../../engine/database-guard.js";
import type { Rejection } from "../../rejections.js";
import type { LedgerReplay } from "./judge.js";

/** Nothing is running, and nothing is decided. */
type Open =
  | { readonly kind: "unused" | "inAttempt" | "leftOpen" }
  /** A step failed before it could reach the provider. */
  | { readonly kind: "stepNotStarted" }
  /** The transaction of `once` or `abandon` did not commit, and the resolver has been told. */
  | { readonly kind: "rolledBack" }
  /** `isFailure` judged the value of `once`'s callback, and the resolver has not been told. */
  | { readonly kind: "rolledBackByIsFailure" };

type Answered =
  | { readonly kind: "committed"; readonly value: unknown; readonly keys: KeysAfter }
  /** `undo` came after the call's own commit, which is the answer whatever the resolver says. */
  | { readonly kind: "undoFoundCommitted"; readonly value: unknown; readonly keys: KeysAfter }
  /** A step found that the request has committed before. */
  | { readonly kind: "replayed"; readonly replay: LedgerReplay }
  /** `once` has given the resolver the stored result. */
  | { readonly kind: "replayedByOnce"; readonly replay: LedgerReplay }
  /** `undo` or `abandon` came after another try's commit, which is the answer whatever the resolver says. */
  | { readonly kind: "overtaken"; readonly replay: LedgerReplay }
  | { readonly kind: "refused"; readonly rejection: Rejection }
  | { readonly kind: "abandoned" };

type Undoing =
  { readonly kind: "undoing" } | { readonly kind: "undoingAfterRefusal"; readonly rejection: Rejection };

export type State = Open | { readonly kind: "inOnce" } | { readonly kind: "abandoning" } | Undoing | Answered;

/** What the resolver asks for. */
export type Action = "step" | "once" | "leaveOpen" | "abandon" | "undo";

/** An action, or what came of a transaction. */
export type Event =
  | { readonly kind: Action }
  | { readonly kind: "stepNotStarted" | "rolledBack" | "rolledBackByIsFailure" | "abandoned" }
  | { readonly kind: "committed"; readonly value: unknown; readonly keys: KeysAfter }
  | { readonly kind: "replayed"; readonly replay: LedgerReplay }
  | { readonly kind: "refused"; readonly rejection: Rejection };

/** The state after an event. One that means nothing in a state, such as a misuse, leaves it as it is. */
export function next(state: State, event: Event): State {
  switch (state.kind) {
    case "unused":
    case "inAttempt":
    case "leftOpen":
    case "stepNotStarted":
    case "rolledBack":
    case "rolledBackByIsFailure":
      return whileOpen(state, event);
    case "inOnce":
      return duringOnce(state, event);
    case "abandoning":
      return duringAbandon(state, event);
    case "undoing":
    case "undoingAfterRefusal":
      return duringUndo(state, event);
    case "committed":
      return event.kind === "undo" ? { ...state, kind: "undoFoundCommitted" } : state;
    case "replayed":
      if (event.kind === "once") return { ...state, kind: "replayedByOnce" };
      // The first call committed without the step that this one asks for.
      if (event.kind === "refused") return event;
      return event.kind === "undo" ? { ...state, kind: "overtaken" } : state;
    case "replayedByOnce":
      return event.kind === "undo" ? { ...state, kind: "overtaken" } : state;
    case "refused":
      return event.kind === "undo" ? { ...state, kind: "undoingAfterRefusal" } : state;
    case "abandoned":
      return event.kind === "undo" ? { kind: "undoing" } : state;
    case "undoFoundCommitted":
    case "overtaken":
      return state;
  }
}

function whileOpen(state: Open, event: Event): State {
  switch (event.kind) {
    case "step":
      return state.kind === "unused" ? { kind: "inAttempt" } : state;
    case "stepNotStarted":
      return state.kind === "inAttempt" ? { kind: "stepNotStarted" } : state;
    case "once":
      return { kind: "inOnce" };
    case "leaveOpen":
      return state.kind === "unused" ? state : { kind: "leftOpen" };
    case "abandon":
      return { kind: "abandoning" };
    case "undo":
      return { kind: "undoing" };
    case "committed":
    case "replayed":
    case "refused":
      return event;
    // An `undo` that `leaveOpen` did not wait for has finished.
    case "abandoned":
      return { kind: "abandoned" };
    case "rolledBack":
    case "rolledBackByIsFailure":
      return state;
  }
}

function duringOnce(state: State, event: Event): State {
  switch (event.kind) {
    case "committed":
    case "refused":
      return event;
    case "rolledBack":
    case "rolledBackByIsFailure":
      return { kind: event.kind };
    case "replayed":
      return { ...event, kind: "replayedByOnce" };
    case "step":
    case "stepNotStarted":
    case "once":
    case "leaveOpen":
    case "abandon":
    case "abandoned":
    case "undo":
      return state;
  }
}

function duringAbandon(state: State, event: Event): State {
  switch (event.kind) {
    case "abandoned":
    case "rolledBack":
      return { kind: event.kind };
    case "refused":
      return event;
    case "replayed":
      return { ...event, kind: "overtaken" };
    case "undo":
      return { kind: "undoing" };
    case "step":
    case "stepNotStarted":
    case "once":
    case "committed":
    case "rolledBackByIsFailure":
    case "leaveOpen":
    case "abandon":
      return state;
  }
}

function duringUndo(state: Undoing, event: Event): State {
  switch (event.kind) {
    case "abandoned":
      return state.kind === "undoing" ? { kind: "abandoned" } : { ...state, kind: "refused" };
    case "leaveOpen":
      return state.kind === "undoing" ? { kind: "leftOpen" } : state;
    case "refused":
      return event;
    case "replayed":
      return { ...event, kind: "overtaken" };
    case "step":
    case "stepNotStarted":
    case "once":
    case "committed":
    case "rolledBack":
    case "rolledBackByIsFailure":
    case "abandon":
    case "undo":
      return state;
  }
}

/** Why an action is not allowed. "undoing" is the rejection ATTEMPT_UNFINISHED, and the others are misuses. */
export type Objection = "stepTooLate" | "onceTwice" | "onceAfterAbandon" | "insideOnce" | "undoing";

const AFTER_ONCE = { step: "stepTooLate", once: "onceTwice" } as const;
const AFTER_ABANDON = { step: "stepTooLate", once: "onceAfterAbandon" } as const;
const DURING_UNDO = { step: "undoing", once: "undoing", abandon: "undoing" } as const;

export const OBJECTIONS: Record<State["kind"], Partial<Record<Action, Objection>>> = {
  unused: {},
  inAttempt: {},
  leftOpen: {},
  stepNotStarted: {},
  rolledBack: { step: "stepTooLate" },
  rolledBackByIsFailure: { step: "stepTooLate" },
  inOnce: { ...AFTER_ONCE, leaveOpen: "insideOnce", abandon: "insideOnce", undo: "insideOnce" },
  abandoning: AFTER_ABANDON,
  abandoned: AFTER_ABANDON,
  undoing: DURING_UNDO,
  undoingAfterRefusal: DURING_UNDO,
  committed: AFTER_ONCE,
  undoFoundCommitted: AFTER_ONCE,
  replayed: {},
  replayedByOnce: AFTER_ONCE,
  overtaken: {},
  refused: {},
};

/** What becomes of a call whose resolver has ended. */
export type Verdict =
  /** The resolver's ending stands. */
  | { readonly kind: "asResolved" }
  /** The resolver's result goes to this client, and counts as a failure or as a replay. */
  | { readonly kind: "failed" | "replayed" }
  /** The resolver's result ends its attempt, as if it had called `once`. */
  | { readonly kind: "commit" }
  | { readonly kind: "ownCommit"; readonly value: unknown }
  | { readonly kind: "storedResult"; readonly replay: LedgerReplay }
  | { readonly kind: "rejection"; readonly rejection: Rejection }
  /** The resolver claims a success, though a refund is under way, or `isFailure` has rolled its writes back. */
  | { readonly kind: "attemptUnfinished" | "falseSuccess" };

const AS_RESOLVED: Verdict = { kind: "asResolved" };

export function verdictOf(state: State, ending: Ending["kind"]): Verdict {
  const onSuccess = (verdict: Verdict): Verdict =>
    ending === "threw" || ending === "failed" ? AS_RESOLVED : verdict;
  switch (state.kind) {
    case "unused":
    case "leftOpen":
    case "committed":
    case "abandoned":
      return AS_RESOLVED;
    case "inAttempt":
      return onSuccess({ kind: "commit" });
    // A call waits for its `once` and its `abandon`, so it does not end in those two states.
    case "inOnce":
    case "abandoning":
    case "stepNotStarted":
    case "rolledBack":
      return onSuccess({ kind: "failed" });
    case "rolledBackByIsFailure":
      return onSuccess({ kind: "falseSuccess" });
    case "undoing":
      return onSuccess({ kind: "attemptUnfinished" });
    case "replayed":
      return onSuccess({ kind: "storedResult", replay: state.replay });
    case "replayedByOnce":
      return onSuccess({ kind: "replayed" });
    case "undoFoundCommitted":
      return { kind: "ownCommit", value: state.value };
    case "overtaken":
      return { kind: "storedResult", replay: state.replay };
    case "refused":
    case "undoingAfterRefusal":
      return { kind: "rejection", rejection: state.rejection };
  }
}

/**
 * An open attempt must stay within reach of a retry, so a call that has used a step keeps no key unless it commits.
 * After a replay or a rejection the rows are another call's, whose window this one must not extend.
 */
export function keysAfter(state: State, usedSteps: boolean): KeysAfter {
  switch (state.kind) {
    case "committed":
    case "undoFoundCommitted":
      return state.keys;
    case "unused":
    case "inOnce":
    case "rolledBack":
    case "rolledBackByIsFailure":
      return usedSteps ? "free" : "followResolver";
    case "inAttempt":
    case "leftOpen":
    case "stepNotStarted":
    case "abandoning":
    case "abandoned":
    case "undoing":
    case "undoingAfterRefusal":
    case "replayed":
    case "replayedByOnce":
    case "overtaken":
    case "refused":
      return "free";
  }
}
