// From what the calls did to the likeliest mistake. The checks of each function go from the most certain to the least.
import { inspect } from "node:util";
import type { DedupeEvent } from "../events.js";
import { areEqual, type Counts, changedNames } from "./counts.js";
import type { Trace } from "./probe.js";
import type { Sent } from "./subject.js";

export interface Diagnosis {
  readonly cause: string;
  readonly remedy: string;
}

const MAX_QUOTED_CHARS = 400;

export const NOT_GUARDED: Diagnosis = {
  cause: "No call reached this dedupe, so the mutation is not guarded.",
  remedy:
    "Serve the schema that dedupe.apply returns, and put @dedupe on the field. Pass assertWritesOnce the server's own dedupe, and run that server in the test's process.",
};

export const UNEVEN_COUNT: Diagnosis = {
  cause: "The calls succeeded, but did not change the counts as the first call did.",
  remedy:
    "Make every n a new write of the same size, count rows rather than values that depend on n, and let no other test write to them meanwhile.",
};

export const NOT_COUNTED: Diagnosis = {
  cause: "The call succeeded, so count does not see what it writes.",
  remedy: "Count the rows that the mutation adds, in the server's database, and afresh each time.",
};

export const KEPT_AFTER_ROLLBACK: Diagnosis = {
  cause: "The failed call kept its keys, so its retry was turned away and the write is lost.",
  remedy: "Do not call claimOf(info).keep() for a write that ledger.once can roll back.",
};

function quoted(value: unknown): string {
  const { message } = (value ?? {}) as { message?: unknown };
  const text = typeof message === "string" ? message : inspect(value, { depth: 4, breakLength: Infinity });
  return JSON.stringify(text.length > MAX_QUOTED_CHARS ? `${text.slice(0, MAX_QUOTED_CHARS)}…` : text);
}

function eventOf<Type extends DedupeEvent["type"]>(
  { events }: Trace,
  type: Type,
): (DedupeEvent & { type: Type }) | undefined {
  return events.find((event): event is DedupeEvent & { type: Type } => event.type === type);
}

function outage(traces: readonly Trace[]): Diagnosis | undefined {
  const event = traces.map((trace) => eventOf(trace, "storeError")).find(Boolean);
  if (!event) return undefined;
  const layer = event.operation === "ledger" ? "The ledger's database" : "The store";
  return {
    cause: `${layer} failed: ${quoted(event.error)}.`,
    remedy: "Start it, and wait for its connection before the test.",
  };
}

/** A new request was taken for a duplicate of an earlier one. */
function tooWide(trace: Trace): Diagnosis | undefined {
  const { rule, identity } = trace.call;
  const rejected = eventOf(trace, "rejected");
  if (rejected?.code === "IDEMPOTENCY_KEY_MISMATCH" || (eventOf(trace, "replayed") && identity.sentKey)) {
    return {
      cause: `Different values of n gave ${rule.field} the same idempotency key.`,
      remedy: "Make the key from n, so that only equal requests share one.",
    };
  }
  if (eventOf(trace, "replayed")) {
    return {
      cause: `Different values of n gave ${rule.field} the same request, so it replayed an earlier one.`,
      remedy: "Put n into an argument of the request, and not one that the rule ignores.",
    };
  }
  if (!rejected?.code.startsWith("DUPLICATE")) return undefined;
  if (!rule.entries) {
    return {
      cause: `${rule.field} took a new request for a duplicate: ${quoted(trace.error)}.`,
      remedy: "Put n into an argument of the request, and not one that the rule ignores.",
    };
  }
  const key = rejected.key?.length ? `the key (${rejected.key.join(", ")})` : "a key";
  return {
    cause: `The keys of ${rule.field} are too wide: different requests share ${key}, so all but the first are refused.`,
    remedy:
      "Add the arguments that tell two writes apart to that entry of keys. If the key is right, make send vary it with n.",
  };
}

/** Why a new request wrote less than it should. Undefined if its calls succeeded. */
export function whyNotWritten({ traces, answer }: Sent): Diagnosis | undefined {
  if (traces.length === 0) {
    const remedy = `If that is no error of the request itself: ${NOT_GUARDED.remedy}`;
    return { cause: `${NOT_GUARDED.cause} send gave ${quoted(answer)}.`, remedy };
  }
  // Of racers, the first to run has the answer. The others are rightly refused.
  const trace =
    traces.find((each) => eventOf(each, "failed")) ??
    traces.find((each) => each.ranResolver) ??
    (traces[0] as Trace);
  if (eventOf(trace, "succeeded")) return undefined;
  return (
    outage(traces) ??
    tooWide(trace) ?? {
      cause: `${trace.call.rule.field} ${eventOf(trace, "rejected") ? "was refused" : "failed"}: ${quoted(trace.error ?? answer)}.`,
      remedy:
        "Make send a request that succeeds for any n, from a caller who may make it. n has nine or ten digits.",
    }
  );
}

/** The calls to the field that the request calls first. */
function ofFirstField(traces: readonly Trace[]): Trace[] {
  return traces.filter(({ call }) => call.rule.field === traces[0]?.call.rule.field);
}

/** The reasons for a second write that neither the store nor the ledger could have stopped. */
function neverCompared(traces: readonly Trace[]): Diagnosis | undefined {
  const [first, ...repeats] = ofFirstField(traces);
  if (!first) return NOT_GUARDED;
  const { mode, rule, identity } = first.call;
  if (mode !== "enforce") {
    const guests = rule.wildcard ? ", and send as a signed-in caller: a wildcard lets guests pass" : "";
    return {
      cause: `${rule.field} ran under the mode "${mode}", which stops nothing.`,
      remedy: `Test with the mode "enforce"${guests}.`,
    };
  }
  const digests = new Set(identity.keys.map(({ digest }) => digest));
  if (repeats.some(({ call }) => !call.identity.keys.some(({ digest }) => digests.has(digest)))) {
    return {
      cause: `Equal requests to ${rule.field} had no key in common.`,
      remedy:
        "Make send give the same arguments, caller and idempotency key for the same n. If real clients vary an argument, such as a timestamp, list it in ignore.",
    };
  }
  if (identity.keys.every(({ ttlMs }) => ttlMs === 0)) {
    return {
      cause: `${rule.field} has no window, so its keys are free as soon as a call ends.`,
      remedy:
        "Give it a ttlMs above 0, or send an idempotency key. If a repeat should write again, leave this scenario out.",
    };
  }
  const failed = traces.find((trace) => eventOf(trace, "failed"));
  if (failed !== first) return undefined;
  return {
    cause: `${rule.field} wrote and then failed, which freed its keys: ${quoted(failed.error ?? "isFailure said so")}.`,
    remedy:
      "Make the request succeed, and do the writes in one transaction, so that a failure leaves none behind.",
  };
}

/** Why equal requests wrote more than once, with the store intact. */
export function whyRepeated(traces: readonly Trace[]): Diagnosis {
  const known = neverCompared(traces) ?? outage(traces);
  if (known) return known;
  const runs = ofFirstField(traces).filter(({ ranResolver }) => ranResolver);
  const field = traces[0]?.call.rule.field;
  if (runs.length > 1) {
    return {
      cause: `The resolver of ${field} ran again, so its keys were no longer kept.`,
      remedy: "Raise its ttlMs, and see that nothing calls abandon or forget after a success.",
    };
  }
  return {
    cause: `The resolver of ${field} ran once, so the other writes came from outside it: a middleware, a child field, or another test.`,
    remedy: "Move the write into the guarded resolver.",
  };
}

/** Why a repeat wrote when only the database could have stopped it. */
export function whyRepeatedWithoutStore(traces: readonly Trace[]): Diagnosis {
  const known = neverCompared(traces) ?? outage(traces);
  if (known) return known;
  const { rule, settings } = (traces[0] as Trace).call;
  if (!traces.some(({ usedOnce }) => usedOnce)) {
    const ledger = settings.ledger ? "Do the write" : "Give createDedupe a ledger and do the write";
    return {
      cause: `${rule.field} has no database guard, so only the store stops a duplicate.`,
      remedy: `${ledger} inside ledger.once, or add a unique index. To accept the risk, leave storeLost out of scenarios.`,
    };
  }
  if (traces.some((trace) => eventOf(trace, "replayed") ?? eventOf(trace, "rejected"))) {
    return {
      cause: `The ledger stopped the repeat, but the resolver of ${rule.field} also writes before or after ledger.once.`,
      remedy: "Move every write into the callback of ledger.once, and a call to another service into a step.",
    };
  }
  return {
    cause: `The ledger had no live row for the first call to ${rule.field}.`,
    remedy: "Raise its ttlMs, and see that nothing forgets its keys or empties dedupe_claims.",
  };
}

/** Why something outlasted the rollback of the ledger's transaction. */
export function whySurvivedRollback(survived: Counts, oneWrite: Counts): Diagnosis {
  if (areEqual(survived, oneWrite)) {
    return {
      cause:
        "None of the writes is in the ledger's transaction, as when the callback uses the app's global client or manager. A crash during the commit would write twice.",
      remedy:
        "Write through the callback's argument, as in ledger.once(info, (tx) => tx.save(post)). For services that find their transaction themselves, give the ledger the transaction option.",
    };
  }
  const names = changedNames(survived).filter(Boolean).join(" and ");
  return {
    cause: `Only some of the writes are in the ledger's transaction${names && `: a write to ${names} is outside it`}. A crash during the commit would repeat that one.`,
    remedy:
      "Pass the callback's transaction to every write, also to those in helpers and hooks, and move into the callback any that come before it.",
  };
}
