// All that the engine knows of a ledger. A ledger brings its own code with it, so an app without one loads none.
import type { Warn } from "../events.js";
import type { Settings } from "../settings.js";
import type { KeySet, Records, TimedRecord } from "../stores/store.js";
import type { Claim, Dedupe, ForgetTarget, ResumedAttempt } from "../types.js";
import type { Call, Ending } from "./call.js";
import type { Lock } from "./lock.js";

/** What a guard is given by the `dedupe` that it serves. */
export interface GuardHost {
  readonly settings: Settings;
  readonly warn: Warn;
  /** The keys that a call with these arguments would take. */
  keysOf(target: ForgetTarget): KeySet;
}

/** What the store does with a call's keys: as the resolver's ending says, that and defer to the ledger, or free them. */
export type KeysAfter = "followResolver" | "deferToLedger" | "free";

/** What a session may know of its call's hold on the store. */
export type Lease = Pick<Lock, "signal" | "isHeld">;

/** One call's use of the database. */
export interface DatabaseSession extends Pick<Claim, "replayed" | "step" | "leaveOpen" | "abandon" | "undo"> {
  readonly keysAfter: KeysAfter;
  /** The call's ending, given the resolver's. Never rejects. */
  finish(ending: Ending): Promise<Ending>;
}

/**
 * What the rows say of records in a call's way: they stand, some were stale and are freed, a row can replay the
 * call, or its idempotency key is that of an attempt which was undone.
 */
export type SecondOpinion = "stands" | "freed" | "replays" | "undone";

/** An open attempt, and what makes a call one more try of it. */
export interface Resumption {
  readonly attempt: ResumedAttempt;
  readonly call: Pick<Call, "identity" | "tenant" | "resumes">;
}

export interface DatabaseGuard {
  open(call: Call, lease: Lease): DatabaseSession;
  /** Rejects only if the store fails. If the database cannot tell, the records stand. */
  review(call: Call, records: Records): Promise<SecondOpinion>;
  /** Whether an attempt, open or undone, holds one of the call's keys. False if the database cannot tell. */
  hasAttempt(call: Call): Promise<boolean>;
  /** For `inspect`, `remember` and `forget`. */
  readonly keys: {
    /** Both layers' records, once those of the store that have lost their row are freed. */
    read(keys: KeySet): Promise<{ store: Records<TimedRecord>; ledger: Records<TimedRecord> }>;
    /** Writes those of the rows whose keys have no live one. */
    remember(rows: readonly { digest: string; fingerprint: string; remainingMs: number }[]): Promise<void>;
    forget(digests: readonly string[]): Promise<void>;
  };
  readonly attempts: Pick<Dedupe, "unfinished" | "resolveStep" | "abandon"> & {
    find(id: string): Promise<Resumption | undefined>;
  };
  /** Stops its background work. */
  close(): Promise<void>;
}
