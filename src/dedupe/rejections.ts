import { GraphQLError } from "graphql";
import type { RejectionCode, RejectionSource } from "./events.js";
import type { Rule } from "./schema/rules.js";
import { joinedPaths } from "./schema/wording.js";

type Label = readonly string[] | undefined;

/** Constants, since the holder's real time left would tell a caller about another's call. */
export const RETRY_AFTER_MS: Partial<Record<RejectionCode, number>> = {
  DUPLICATE_IN_PROGRESS: 250,
  DEDUPE_UNAVAILABLE: 1000,
};

/** Shared by every copy of this library, as a class would not be. */
const REJECTION: unique symbol = Symbol.for("graphql-dedupe.rejection");

export function isRejection(value: unknown): value is Rejection {
  return (value as Partial<Rejection> | null | undefined)?.[REJECTION] === true;
}

/** The error that refuses a call. It has no `originalError`, which would make Yoga mask it. */
export class Rejection extends GraphQLError {
  readonly code: RejectionCode;
  readonly layer: RejectionSource;
  readonly key: Label;

  constructor(code: RejectionCode, layer: RejectionSource, message: string, key?: Label) {
    const retryAfterMs = RETRY_AFTER_MS[code];
    super(message, {
      extensions: {
        code,
        retryable: retryAfterMs !== undefined,
        ...(retryAfterMs && { retryAfterMs }),
        ...(key && { key: [...key] }),
      },
    });
    this.code = code;
    this.layer = layer;
    this.key = key;
  }

  get [REJECTION](): true {
    return true;
  }
}

function otherCall({ definition, entries }: Rule, key: Label): string {
  if (key) return `Duplicate ${definition.name}: a call with the same ${joinedPaths(key)}`;
  return `Duplicate ${definition.name}: ${entries?.length === 0 ? "another call" : "the same request"}`;
}

export function duplicate(rule: Rule, layer: RejectionSource, key?: Label): Rejection {
  return new Rejection("DUPLICATE", layer, rule.message ?? `${otherCall(rule, key)} was already made.`, key);
}

export function inProgress(rule: Rule, layer: RejectionSource, key?: Label): Rejection {
  const message = rule.message ?? `${otherCall(rule, key)} is still running.`;
  return new Rejection("DUPLICATE_IN_PROGRESS", layer, message, key);
}

export function keyMismatch(layer: RejectionSource): Rejection {
  const message =
    "This idempotency key was already used with other arguments. Send a new key for a new request.";
  return new Rejection("IDEMPOTENCY_KEY_MISMATCH", layer, message);
}

export function earlierCallFailed({ definition }: Rule): Rejection {
  const message = `An earlier try of this call to ${definition.name} failed, and may have written first.`;
  return new Rejection("EARLIER_CALL_FAILED", "store", message);
}

export function keyRequired({ definition }: Rule): Rejection {
  return new Rejection("IDEMPOTENCY_KEY_REQUIRED", "input", `${definition.name} needs an idempotency key.`);
}

export function attemptUnfinished({ definition }: Rule, key?: Label): Rejection {
  const message = `An attempt at ${definition.name} is unfinished, and its outcome is not known yet.`;
  return new Rejection("ATTEMPT_UNFINISHED", "ledger", message, key);
}

export function attemptUndoing({ definition }: Rule): Rejection {
  const message = `An attempt at ${definition.name} is being undone, and that has not finished yet.`;
  return new Rejection("ATTEMPT_UNFINISHED", "ledger", message);
}

export function attemptUndone({ definition }: Rule): Rejection {
  const message = `This attempt at ${definition.name} was undone. Send a new idempotency key to start again.`;
  return new Rejection("ATTEMPT_UNDONE", "ledger", message);
}

export function unavailable(layer: RejectionSource): Rejection {
  return new Rejection(
    "DEDUPE_UNAVAILABLE",
    layer,
    "Duplicates cannot be ruled out right now. Try again shortly.",
  );
}

export function callerRequired({ definition }: Rule, who: "caller" | "tenant"): Rejection {
  return new Rejection("CALLER_REQUIRED", "input", `${definition.name} needs an identified ${who}.`);
}

export function badInput(message: string): Rejection {
  return new Rejection("BAD_USER_INPUT", "input", message);
}
