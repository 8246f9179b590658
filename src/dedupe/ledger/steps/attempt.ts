import { randomUUID } from "node:crypto";
import type { Call } from "../../engine/call.js";
import { type Identity, type Key, NO_KEYS } from "../../identity/keys.js";
import { fromText, storedWithout, toText } from "../../results/text.js";
import type { Settings } from "../../settings.js";
import {
  ATTEMPT_MARK,
  type AttemptRow,
  type ClaimRow,
  type ClaimRows,
  type Database,
  type Transaction,
} from "../database.js";
import type { Program } from "../program.js";
import { live, stepValuesKey, UNDONE_MARK } from "../protocol/rows.js";
import { transact } from "../protocol/transact.js";

// `State` is a stored format: see docs/contributing/formats.md. Its times count from the attempt's start.

/** Marks an attempt as undoing. It is stored as the name of a step with no value, so that release 0.2 will not commit it either. */
export const UNDO = "";

interface HeldKey {
  /** Absent if 0.2 or 0.3 took the key, until a try that has that key joins. */
  kind?: Key["kind"];
  readonly digest: string;
  /** How long a success keeps it; null for ever. */
  readonly ttlMs: number | null;
  readonly holdsResult: boolean;
  /** The expired row that the attempt's own replaced. It still stops a paused call, so it is put back. */
  readonly replaced?: { readonly fingerprint: string; readonly expiredAtMs: number } | undefined;
}

export interface Step {
  readonly name: string;
  /** What every try sends to the provider as its idempotency key. */
  readonly key: string;
  readonly firstStartMs: number;
  /** When a try last started it, or stored its value. */
  readonly lastStartMs: number;
  /** When each try started it, by the try's id, until that try reports a throw. Such a try may still be sending. */
  readonly running: Readonly<Record<string, number>>;
  /** Absent while the step's outcome is unknown. */
  readonly value?: string;
}

interface State {
  readonly field: string;
  readonly tenant: string | null;
  readonly caller: string | null;
  readonly fingerprint: string;
  readonly keys: HeldKey[];
  readonly steps: Step[];
}

/** The stored text of a step's value. The codec does not apply. Throws the reason if there is none. */
export function serialized(value: unknown, { classes, emit }: Settings, stepName?: string): string {
  try {
    const { text, leftOut } = toText(value, classes, undefined, false);
    if (leftOut.length > 0)
      emit({ type: "warning", code: "MEMBER_NOT_STORED", message: storedWithout("A step's value", leftOut) });
    return text;
  } catch (cause) {
    if (stepName === undefined) throw cause;
    const message = `The value of the step "${stepName}" cannot be stored, so its outcome stays unknown. ${String(cause)}`;
    throw new Error(message, { cause });
  }
}

/** The value that `serialized` was given. Throws if this process cannot rebuild it. */
export function deserialized(text: string, { classes }: Settings): unknown {
  return fromText(text, classes).value;
}

/** An open attempt, as read under a lock. It lives for one transaction. */
export class Attempt {
  private constructor(
    readonly id: string,
    readonly state: State,
    readonly ageMs: number,
    /** Epoch milliseconds, on the database's clock. Unknown for one that is being opened. */
    readonly startedAt = Number.NaN,
  ) {}

  static open({ rule, tenant = null, identity: { caller, fingerprint } }: Call): Attempt {
    const state = { field: rule.field, tenant, caller: caller ?? null, fingerprint, keys: [], steps: [] };
    return new Attempt(randomUUID(), state, 0);
  }

  static from({ id, state, ageMs, startedAt }: AttemptRow): Attempt {
    return new Attempt(id, JSON.parse(state), ageMs, startedAt);
  }

  static *lock(tx: Transaction, id: string): Program<Attempt | undefined> {
    const row = yield* tx.lockAttempt(id);
    return row && Attempt.from(row);
  }

  /** Runs `body` in a transaction that has locked the attempt. Undefined if no such attempt is open. */
  static change<T>(
    database: Database,
    id: string,
    body: (tx: Transaction, attempt: Attempt) => Program<T>,
  ): Promise<T | undefined> {
    return transact(database, [], function* (tx) {
      const attempt = yield* Attempt.lock(tx, id);
      return attempt && (yield* body(tx, attempt));
    });
  }

  get digests(): string[] {
    return this.state.keys.map(({ digest }) => digest);
  }

  /** The user's steps, without the mark of undoing. */
  get steps(): Step[] {
    return this.state.steps.filter(({ name }) => name !== UNDO);
  }

  get isUndoing(): boolean {
    return this.step(UNDO) !== undefined;
  }

  /** That of a try which has only the attempt to go by. */
  get identity(): Identity {
    const { caller, fingerprint, keys } = this.state;
    return {
      ...NO_KEYS,
      caller: caller ?? undefined,
      keys: keys.map(({ kind = "listed", digest, ttlMs, holdsResult }) => ({
        kind,
        digest,
        ttlMs: ttlMs ?? Infinity,
        holdsResult,
      })),
      keySet: { ...NO_KEYS.keySet, digests: this.digests },
      canReplay: true,
      fingerprint,
    };
  }

  step(name: string): Step | undefined {
    return this.state.steps.find((step) => step.name === name);
  }

  /** Takes those of the call's keys that it does not hold yet, and returns the rows that say so. */
  hold({ identity }: Call, rows: ClaimRows, graceMs: number): ClaimRow[] {
    const { fingerprint, keys } = this.state;
    const heldKeys = new Map(keys.map((key) => [key.digest, key]));
    return identity.keys.flatMap(({ kind, digest, ttlMs, holdsResult }) => {
      const held = heldKeys.get(digest);
      if (held) {
        held.kind = kind;
        return [];
      }
      const old = live(rows.get(digest), graceMs);
      keys.push({
        kind,
        digest,
        ttlMs: ttlMs === Infinity ? null : ttlMs,
        holdsResult,
        replaced: old && { fingerprint: old.fingerprint, expiredAtMs: this.ageMs + old.remainingMs },
      });
      return { digest, fingerprint, result: ATTEMPT_MARK + this.id, remainingMs: Infinity };
    });
  }

  /** Notes that a try is about to run the step. */
  start(name: string, tryId: string, graceMs: number): Step {
    const known = this.step(name) ?? { name, key: randomUUID(), firstStartMs: this.ageMs, running: {} };
    const running = { ...this.othersRunning(known, tryId, graceMs), [tryId]: this.ageMs };
    return this.#put({ ...known, lastStartMs: this.ageMs, running });
  }

  /** Notes that the try's callback threw, and so sends nothing more. */
  stop(step: Step, tryId: string, graceMs: number): void {
    this.#put({ ...step, running: this.othersRunning(step, tryId, graceMs) });
  }

  finish(step: Step, value: string): void {
    this.#put({ ...step, running: {}, value });
  }

  /** The other tries that may still be sending the step. After the grace, one counts as dead. */
  othersRunning({ running }: Pick<Step, "running">, tryId: string, graceMs: number): Step["running"] {
    return Object.fromEntries(
      Object.entries(running).filter(([id, atMs]) => id !== tryId && this.ageMs - atMs <= graceMs),
    );
  }

  save(tx: Transaction): Program<void> {
    return tx.saveAttempt(this.id, JSON.stringify(this.state));
  }

  /** Ends the attempt as a success: its keys are kept, and its step values beside each result. */
  *succeed(tx: Transaction, result: string | undefined, graceMs: number): Program<void> {
    const { fingerprint, keys, steps } = this.state;
    const values = JSON.stringify(steps.map(({ name, value }) => [name, value]));
    const kept = keys.flatMap(({ digest, ttlMs, holdsResult }): ClaimRow[] => {
      const row = { digest, fingerprint, remainingMs: ttlMs ?? Infinity };
      if (!holdsResult) return ttlMs === 0 ? [] : [row];
      return [
        { ...row, result },
        { ...row, digest: stepValuesKey(digest), fingerprint: this.id, result: values },
      ];
    });
    const freed = keys.filter(({ ttlMs }) => ttlMs === 0);
    yield* this.#end(tx, kept, freed, graceMs);
  }

  /** Ends the attempt as if it had never been. */
  abandon(tx: Transaction, graceMs: number): Program<void> {
    return this.#end(tx, [], this.state.keys, graceMs);
  }

  /** Ends an attempt that is undoing. It keeps the idempotency key of every try, so that no late copy charges again. */
  endUndone(tx: Transaction, graceMs: number): Program<void> {
    const { fingerprint, keys } = this.state;
    const isKept = ({ kind }: HeldKey): boolean => kind === "idempotency";
    const kept = keys.filter(isKept).map(({ digest, ttlMs }) => ({
      digest,
      fingerprint,
      result: UNDONE_MARK,
      remainingMs: ttlMs ?? Infinity,
    }));
    const freed = keys.filter((key) => !isKept(key));
    return this.#end(tx, kept, freed, graceMs);
  }

  *#end(
    tx: Transaction,
    kept: readonly ClaimRow[],
    freed: readonly HeldKey[],
    graceMs: number,
  ): Program<void> {
    const restored = freed.flatMap(({ digest, replaced }) =>
      replaced
        ? { digest, fingerprint: replaced.fingerprint, remainingMs: replaced.expiredAtMs - this.ageMs }
        : [],
    );
    const deleted = freed.filter(({ replaced }) => !replaced).map(({ digest }) => digest);
    if (kept.length + restored.length > 0) yield* tx.write([...kept, ...restored], graceMs);
    if (deleted.length > 0) yield* tx.delete(deleted, this.id);
    yield* tx.deleteAttempt(this.id);
  }

  #put(step: Step): Step {
    const { steps } = this.state;
    const index = steps.findIndex(({ name }) => name === step.name);
    steps[index === -1 ? steps.length : index] = step;
    return step;
  }
}
