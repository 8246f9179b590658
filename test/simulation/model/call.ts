// What the checks know of a schedule: plain facts, noted from outside the library.
import type { GraphQLResolveInfo } from "graphql";
import type { Mode } from "../../../src/dedupe/types.js";
import type { Server } from "./server.js";

/** A key as the scenario names it, and how long a success keeps it. */
export interface Key {
  readonly name: string;
  readonly ttlMs: number;
}

export interface Request {
  readonly field: string;
  readonly args: Readonly<Record<string, unknown>>;
  /** Equal for two requests if only their idempotency keys differ. */
  readonly text: string;
  readonly keys: readonly Key[];
  /** Whether a repeat gets the first answer. */
  readonly replays: boolean;
  readonly waits: boolean;
  resolve(call: Call, info: GraphQLResolveInfo): Promise<unknown>;
}

/** What a resolver writes and returns. `id` is that of its call. */
export interface Row {
  readonly id: number;
  readonly charge?: number;
}

/** `code` is that of a rejection, or else the kind of error. */
export type Answer<T = Row> = { value: T; code?: undefined } | { value?: undefined; code: string };

/** One try of a request. A moment that never came is Infinity. */
export class Call {
  startedAt = Infinity;
  /** When its resolver began and ended. */
  enteredAt = Infinity;
  leftAt = Infinity;
  /** When the resolver sent its write, and when that took effect. */
  writingAt = Infinity;
  wroteAt = Infinity;
  answeredAt = Infinity;
  returned = false;
  waitedForRow = false;
  row: Row | undefined;
  answer: Answer | undefined;
  /** From its events. */
  succeeded = false;
  proceeded = false;
  observed = false;
  keepFailed = false;
  skippedLedger = false;

  constructor(
    readonly id: number,
    readonly server: Server,
    readonly request: Request,
    readonly mode: Mode,
  ) {}

  /** Whether it ran as under "enforce", which an observed call does if nothing is in its way. */
  get isGuarded(): boolean {
    return this.mode !== "off" && !this.observed && !this.skippedLedger;
  }

  toString(): string {
    return `call ${this.id}`;
  }
}

/** A `forget`, or the commit of a cancellation. */
export interface Forgetting {
  readonly startedAt: number;
  endedAt: number;
  /** The keys that it listed. Until it answers, all that it was asked for. */
  keys: readonly string[];
  readonly isCancellation: boolean;
}

export function sharedKeys(one: Call, other: Call): Key[] {
  return one.request.keys.filter(({ name }) => other.request.keys.some((key) => key.name === name));
}
