// The simulation must fail when any one of these guards is taken out, or its checks would prove little.
// Each removal is a small edit that load.ts makes to the library's source, in memory.

import type { Scenario } from "./schedule.js";

export interface Removal {
  /** Where the fault shows soonest. The test plays no other. */
  readonly scenario: Scenario;
  /** Under src/dedupe. */
  readonly file: string;
  readonly text: string;
  readonly replacement: string;
}

export const GUARDS = {
  /** A row counts if it was live when the call began. */
  grace: {
    scenario: "orders",
    file: "ledger/protocol/judge.ts",
    text: "live(rows.get(digest), ageMs)",
    replacement: "live(rows.get(digest))",
  },
  /** The sweep leaves an expired row for the grace. */
  "grace-before-sweep": {
    scenario: "orders",
    file: "ledger/protocol/once.ts",
    text: "tx.write(kept, graceMs)",
    replacement: "tx.write(kept, 0)",
  },
  /** A call that is older than the grace is refused. */
  "end-of-grace": {
    scenario: "orders",
    file: "ledger/protocol/judge.ts",
    text: "ageMs > graceMsOf(call.settings)",
    replacement: "false",
  },
  "owner-on-release": {
    scenario: "orders",
    file: "stores/memory.ts",
    text: "if (!this.#isRunning(digest, hold) && (",
    replacement: "if (retention?.ttlMs && !this.#isRunning(digest, hold) && (",
  },
  /** A call's first step judges the rows of finished calls. */
  "rows-on-opening": {
    scenario: "payments",
    file: "ledger/protocol/judge.ts",
    text: "const ageMs = call.ageMs();",
    replacement: `const ageMs = call.ageMs();
      if (usesSteps && attemptId === undefined && ![...rows.values()].some(attemptIdIn))
        return { kind: "clear", attempt: undefined, rows };`,
  },
  /** `forget` frees only the keys that it saw kept. */
  "forget-what-was-seen": {
    scenario: "orders",
    file: "registry/registry.ts",
    text: "return kept.map(statusOf);",
    replacement: "await store.forget(target.keySet); return kept.map(statusOf);",
  },
  /** A late keep of a key that the ledger has never brings it back. */
  "late-keep": {
    scenario: "orders",
    file: "stores/memory.ts",
    text: "(entries[index] || retention?.inLedger)",
    replacement: "entries[index]",
  },
  /** A waiter does not use a lease that ran out as it was handed on. */
  "handed-on-lease": {
    scenario: "orders",
    file: "engine/wait-queues.ts",
    text: "lock?.isValid ? lock : undefined",
    replacement: "lock",
  },
  /** A permanent key whose row is gone is free, whatever the store says. */
  "ledger-is-truth": {
    scenario: "seats",
    file: "engine/admission.ts",
    text: "records.some(isInLedger) || mayHaveJoined(call, records)",
    replacement: "false",
  },
  /** An operator cannot abandon an attempt within the grace of a step's start. */
  "grace-before-abandon": {
    scenario: "payments",
    file: "ledger/protocol/unfinished.ts",
    text: "attempt.ageMs - lastStartMs <= graceMs",
    replacement: "false",
  },
  /** An unknown step is not run again once the provider may have forgotten its key. */
  "retry-for": {
    scenario: "payments",
    file: "ledger/protocol/try.ts",
    text: "attempt.ageMs - known.firstStartMs > retryForMs",
    replacement: "false",
  },
  /** `undo` marks the attempt before it refunds, and no try commits a marked one. */
  "undoing-mark": {
    scenario: "intents",
    file: "ledger/protocol/try.ts",
    text: "attempt.isUndoing || !attempt.steps.every(isSettled)",
    replacement: "!attempt.steps.every(isSettled)",
  },
  /** A try cannot commit while its attempt has a step that it has not asked for. */
  "unseen-steps": {
    scenario: "intents",
    file: "ledger/protocol/try.ts",
    text: 'value !== undefined && this.#seen.get(name) === "value"',
    replacement: "value !== undefined",
  },
  /** Under "observe", `once` does not wait for another call's rows. */
  "observe-without-waiting": {
    scenario: "orders",
    file: "ledger/protocol/observe.ts",
    text: "once.noWait = true;",
    replacement: "",
  },
  /** A call with a step is judged as under "enforce", whatever its mode. */
  "steps-in-every-mode": {
    scenario: "intents",
    file: "ledger/protocol/session.ts",
    text: 'this.#mode = "enforce";\n    if (call.waived)',
    replacement: "if (call.waived)",
  },
} satisfies Record<string, Removal>;

export type Guard = keyof typeof GUARDS;
