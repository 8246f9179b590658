import { createEmit, type Emit } from "./events.js";
import { nearest } from "./schema/mistakes.js";
import type { DedupeOptions } from "./types.js";

/** `createDedupe`'s options, checked and with their defaults. */
export interface Settings extends Omit<DedupeOptions, "onEvent"> {
  readonly leaseMs: number;
  readonly maxRunMs: number;
  readonly idempotencyTtlMs: number;
  readonly emit: Emit;
}

/** What an option must be, in words and as a test. */
export type Check = readonly [expected: string, accepts: (value: unknown) => boolean];

/** Node's timers fire at once when given more. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function integer(min: number, max = MAX_TIMER_MS): Check {
  return [
    `a whole number from ${min} to ${max}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value >= min && value <= max,
  ];
}

export function hasMethods(value: unknown, ...names: string[]): boolean {
  return names.every((name) => typeof (value as Record<string, unknown> | null)?.[name] === "function");
}

/** Throws on the first unknown or bad option. An undefined one counts as not given. */
export function checkOptions(owner: string, options: object, checks: Readonly<Record<string, Check>>): void {
  for (const [name, value] of Object.entries(options)) {
    const check = Object.hasOwn(checks, name) ? checks[name] : undefined;
    if (!check)
      throw new TypeError(`${owner}: unknown option "${name}". ${nearest(name, Object.keys(checks))}`);
    if (value !== undefined && !check[1](value))
      throw new TypeError(`${owner}: ${name} must be ${check[0]}.`);
  }
}

export function settingsFrom(options: DedupeOptions): Settings {
  const hook: Check = ["a function", (value) => typeof value === "function"];
  const store: Check = [
    "memoryStore(), redisStore(client) or quorumStore(stores)",
    (value) => hasMethods(value, "acquire"),
  ];
  checkOptions("createDedupe", { ...options, store: options?.store ?? null }, {
    store,
    ledger: ["sqliteLedger(db) or postgresLedger(db)", (value) => hasMethods(value, "once")],
    caller: hook,
    idempotencyKey: hook,
    secret: ["a string that is not empty", (value) => typeof value === "string" && value !== ""],
    leaseMs: integer(10),
    maxRunMs: integer(1),
    idempotencyTtlMs: integer(1, 100 * 365 * 86_400_000),
    isFailure: hook,
    onReject: hook,
    codec: ["an object with encode and decode functions", (value) => hasMethods(value, "encode", "decode")],
    onEvent: hook,
  } satisfies Record<keyof DedupeOptions, Check>);
  const { onEvent, leaseMs = 5000, maxRunMs = 60_000, idempotencyTtlMs = 86_400_000, ...rest } = options;
  return { ...rest, leaseMs, maxRunMs, idempotencyTtlMs, emit: createEmit(onEvent) };
}
