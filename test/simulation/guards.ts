// The simulation must fail when any one of these guards is taken out, or its checks would prove little.
// Each guard is a named function or method of the library. load.ts puts a weaker one in its place, in memory.

import type { Scenario } from "./schedule.js";

export interface Removal {
  /** Where the fault shows soonest. The test plays no other. */
  readonly scenario: Scenario;
  /** Under src/dedupe. */
  readonly file: string;
  /** A function that the file declares, or a method, as `Class.prototype.method`. */
  readonly name: string;
  /** Makes the stand-in, given the real one. */
  readonly weaken: (real) => unknown;
}

const never = () => () => false;

export const GUARDS = {
  /** A row counts if it was live when the call began. */
  grace: {
    scenario: "orders",
    file: "ledger/protocol/rows.ts",
    name: "live",
    weaken: (live) => (row) => live(row),
  },
  /** The sweep leaves an expired row for the grace. */
  "grace-before-sweep": {
    scenario: "orders",
    file: "ledger/protocol/once.ts",
    name: "writeSuccess",
    weaken:
      (writeSuccess) =>
      (tx, ...rest) => {
        const write = tx.write.bind(tx);
        tx.write = (rows) => write(rows, 0);
        return writeSuccess(tx, ...rest);
      },
  },
  /** A call that is older than the grace is refused. */
  "end-of-grace": {
    scenario: "orders",
    file: "ledger/protocol/judge.ts",
    name: "isOlderThanGrace",
    weaken: never,
  },
  "owner-on-release": {
    scenario: "orders",
    file: "stores/memory.ts",
    name: "maySettle",
    weaken: (maySettle) => (entry, hold, retention) => !retention?.ttlMs || maySettle(entry, hold, retention),
  },
  /** A call's first step judges the rows of finished calls. */
  "rows-on-opening": {
    scenario: "payments",
    file: "ledger/protocol/judge.ts",
    name: "judge",
    weaken: (judge) =>
      function* (tx, call, situation) {
        const verdict = yield* judge(tx, call, situation);
        const hasFinished = verdict.kind === "replay" || verdict.rejection?.code === "DUPLICATE";
        const opens = situation.usesSteps && situation.attemptId === undefined;
        return opens && hasFinished ? { kind: "noConflict", rows: new Map() } : verdict;
      },
  },
  /** `forget` frees only the keys that it saw kept. */
  "forget-what-was-seen": {
    scenario: "orders",
    file: "registry/registry.ts",
    name: "forget",
    weaken: (forget) => async (layers, target) => {
      const freed = await forget(layers, target);
      await layers.settings.store.forget(target.keySet);
      return freed;
    },
  },
  /** A late keep of a key that the ledger has never brings it back. */
  "late-keep": {
    scenario: "orders",
    file: "stores/memory.ts",
    name: "maySettle",
    weaken: (maySettle) => (entry, hold, retention) => !entry || maySettle(entry, hold, retention),
  },
  /** A failure keeps the key of its click. */
  "failed-click": {
    scenario: "clicks",
    file: "engine/retentions.ts",
    name: "isFinalFailure",
    weaken: never,
  },
  /** A waiter does not use a lease that ran out as it was handed on. */
  "handed-on-lease": {
    scenario: "orders",
    file: "engine/wait-queues.ts",
    name: "ifValid",
    weaken: () => (lock) => lock,
  },
  /** A permanent key whose row is gone is free, whatever the store says. */
  "ledger-is-truth": {
    scenario: "seats",
    file: "ledger/protocol/review.ts",
    name: "rowsMayOverrule",
    weaken: never,
  },
  /** A record does not outlive its row, even if the same request has written another. */
  "superseded-record": {
    scenario: "seats",
    file: "ledger/protocol/superseded.ts",
    name: "supersedes",
    weaken: never,
  },
  /** An operator cannot abandon an attempt within the grace of a step's start. */
  "grace-before-abandon": {
    scenario: "payments",
    file: "ledger/steps/unfinished.ts",
    name: "mayStillBeSent",
    weaken: never,
  },
  /** An unknown step is not run again once the provider may have forgotten its key. */
  "retry-for": {
    scenario: "payments",
    file: "ledger/steps/try.ts",
    name: "Try.prototype.start",
    weaken: (start) =>
      function (tx, attempt, name) {
        return start.call(this, tx, attempt, name, Infinity);
      },
  },
  /** `undo` marks the attempt before it refunds, and no try commits a marked one. */
  "undoing-mark": {
    scenario: "intents",
    file: "ledger/steps/try.ts",
    name: "Try.prototype.assertMayCommit",
    weaken: (assertMayCommit) =>
      function ({ steps }) {
        assertMayCommit.call(this, { steps, isUndoing: false });
      },
  },
  /** An attempt that ends by `undo` keeps its idempotency keys. */
  "undone-keys": {
    scenario: "intents",
    file: "ledger/steps/attempt.ts",
    name: "Attempt.prototype.endUndone",
    weaken: () =>
      function (tx, graceMs) {
        return this.abandon(tx, graceMs);
      },
  },
  /** A try cannot commit while its attempt has a step that it has not asked for. */
  "unseen-steps": {
    scenario: "intents",
    file: "ledger/steps/try.ts",
    name: "Try.prototype.assertMayCommit",
    weaken: (assertMayCommit) =>
      function ({ steps, isUndoing }) {
        assertMayCommit.call(this, { steps: steps.filter(({ value }) => value === undefined), isUndoing });
      },
  },
  /** Under "observe", `once` does not wait for another call's rows. */
  "observe-without-waiting": {
    scenario: "orders",
    file: "ledger/protocol/transact.ts",
    name: "transact",
    weaken: (transact) => (database, digests, body, options) =>
      transact(database, digests, body, options && Object.assign(options, { noWait: false })),
  },
  /** An observed call waits only briefly for the store. */
  "observe-without-the-store": {
    scenario: "orders",
    file: "engine/store-wait.ts",
    name: "waitForStore",
    weaken: () => (_call, work) => work,
  },
  /** A call with a step is judged as under "enforce", whatever its mode. */
  "steps-in-every-mode": {
    scenario: "intents",
    file: "ledger/protocol/session.ts",
    name: "modeOf",
    weaken: () => (own) => own.call.mode,
  },
} satisfies Record<string, Removal>;

export type Guard = keyof typeof GUARDS;
