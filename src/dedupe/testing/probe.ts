// Watches the calls of one `dedupe`, and makes things go wrong for them. Nothing else here knows the engine.
import type { Call, Front } from "../engine/call.js";
import type { Running } from "../engine/running.js";
import type { TestSeam } from "../engine/test-seam.js";
import type { DedupeEvent } from "../events.js";
import type { Session } from "../ledger/protocol/session.js";
import type { Settings } from "../settings.js";
import { memoryStore } from "../stores/memory.js";

/** What one call to a guarded field did. */
export interface Trace {
  readonly call: Call;
  readonly events: DedupeEvent[];
  ranResolver: boolean;
  usedOnce: boolean;
  usedStep: boolean;
  /** What it threw, if anything. */
  error?: unknown;
}

export interface Faults {
  /** The call finds an empty store, and the real one never hears of it. */
  readonly storeLost?: boolean;
  /** The transaction of `ledger.once` is rolled back after its callback. */
  readonly rollback?: boolean;
  /** Called as each call reaches the guard. Its resolver, if it runs, first waits for the promise. */
  readonly holdResolver?: () => Promise<unknown>;
}

/** The ledger calls a `forget` option after the callback and before the commit, on every database. */
function failBeforeCommit(): never {
  throw new Error("assertWritesOnce rolled this transaction back on purpose.");
}

/** Both objects belong to this one call, so nothing has to be put back. */
function watchLedger(running: Running, trace: Trace, { rollback }: Faults): void {
  const openSession = running.openSession.bind(running);
  running.openSession = (user) => {
    if (running.session) return running.session;
    const session = openSession(user) as Session;
    const [once, step] = [session.once.bind(session), session.step.bind(session)];
    session.once = (callback, options, ...rest) => {
      trace.usedOnce = true;
      return once(callback, rollback ? { ...options, forget: failBeforeCommit } : options, ...rest);
    };
    session.step = (...args) => {
      trace.usedStep = true;
      return step(...args);
    };
    return session;
  };
}

/** Makes the call leave its trace. The app's own `onEvent` still hears everything. */
function instrument(trace: Trace, faults: Faults): void {
  const { call } = trace;
  const held = faults.holdResolver?.();
  const front: Front = Object.create(call.front);
  const resolve = call.front.resolve.bind(call.front);
  front.resolve = async (own, running) => {
    await held;
    trace.ranResolver = true;
    watchLedger(running as Running, trace, faults);
    return resolve(own, running);
  };
  const { store, emit } = call.settings;
  const settings: Settings = {
    ...call.settings,
    store: faults.storeLost ? memoryStore() : store,
    hasListener: true,
    emit(event) {
      trace.events.push(event);
      emit(event);
    },
  };
  Object.assign(call, { front, settings });
}

/**
 * Traces the calls that reach the guard during `work`, and waits for them to end. With `fields`, it leaves
 * the calls to all others alone.
 */
export async function traceCalls(
  seam: TestSeam,
  { fields, faults }: { fields: ReadonlySet<string> | undefined; faults: Faults },
  work: () => Promise<unknown>,
): Promise<Trace[]> {
  const { engine } = seam;
  const answer = engine.answer.bind(engine);
  const traces: Trace[] = [];
  const answers: Promise<unknown>[] = [];

  async function answerTraced(call: Call): Promise<unknown> {
    const trace: Trace = { call, events: [], ranResolver: false, usedOnce: false, usedStep: false };
    traces.push(trace);
    instrument(trace, faults);
    const standIn = faults.storeLost ? seam.newEngine(call.settings) : undefined;
    try {
      return await (standIn ? standIn.answer(call) : answer(call));
    } catch (error) {
      trace.error = error;
      throw error;
    } finally {
      await standIn?.close();
    }
  }

  engine.answer = (call) => {
    if (fields && !fields.has(call.rule.field)) return answer(call);
    const answering = answerTraced(call);
    answers.push(answering);
    return answering;
  };
  try {
    await work();
    await Promise.allSettled(answers);
    return traces;
  } finally {
    // The class's own method shows again.
    Reflect.deleteProperty(engine, "answer");
  }
}
