import { createEmit, type Emit } from "./events.js";
import { A_FUNCTION, type Check, checkOptions, hasMethods, integer } from "./options.js";
import { PlainFields } from "./results/absent.js";
import { Classes } from "./results/classes.js";
import { resultKeyFrom } from "./results/encryption.js";
import type { DedupeOptions, Mode } from "./types.js";

export const isMode = (value: unknown): value is Mode =>
  value === "enforce" || value === "observe" || value === "off";

const isRecord = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !(Symbol.iterator in value);

const A_SECRET: Check = ["a string that is not empty", (value) => typeof value === "string" && value !== ""];

/** `createDedupe`'s options, checked and with their defaults. */
export interface Settings extends Omit<DedupeOptions, "onEvent" | "classes"> {
  readonly leaseMs: number;
  /** Infinity if unset. */
  readonly maxRunMs: number;
  /** How long anything waits on a running call: `maxRunMs` or, if that is unset, a minute. */
  readonly patienceMs: number;
  readonly idempotencyTtlMs: number;
  readonly classes: Classes;
  readonly plainFields: PlainFields;
  /** Encrypts stored results, if there is a `secret`. */
  readonly resultKey: Buffer | undefined;
  /** False under a constant `mode` of "observe" or "off", where a risk in the schema stops no app. */
  readonly mayEnforce: boolean;
  readonly emit: Emit;
  /** Whether `onEvent` was given. Without it, only warnings go anywhere. */
  readonly hasListener: boolean;
}

export function settingsFrom(options: DedupeOptions): Settings {
  const store: Check = [
    "memoryStore(), redisStore(client), postgresStore(pool) or quorumStore(stores)",
    (value) => hasMethods(value, "acquire"),
  ];
  checkOptions("createDedupe", { ...options, store: options?.store ?? null }, {
    store,
    ledger: ["a ledger from the /sql or /drizzle entry", (value) => hasMethods(value, "once")],
    caller: A_FUNCTION,
    tenant: A_FUNCTION,
    authorize: ["a function, or false", (value) => value === false || typeof value === "function"],
    idempotencyKey: A_FUNCTION,
    rules: [
      'an object such as { "Mutation.createOrder": { ttlMs: 0 }, "Mutation.logIn": false }',
      (value) => isRecord(value) && Object.values(value).every((rule) => rule === false || isRecord(rule)),
    ],
    mode: [
      '"enforce", "observe", "off", or a function that returns one of them',
      (value) => typeof value === "function" || isMode(value),
    ],
    secret: A_SECRET,
    passwordSecret: A_SECRET,
    leaseMs: integer(10),
    maxRunMs: integer(1),
    idempotencyTtlMs: integer(1, 100 * 365 * 86_400_000),
    isFailure: A_FUNCTION,
    onReject: A_FUNCTION,
    codec: ["an object with encode and decode functions", (value) => hasMethods(value, "encode", "decode")],
    classes: ["an object of classes by name, such as { Order }", isRecord],
    onEvent: A_FUNCTION,
  } satisfies Record<keyof DedupeOptions, Check>);
  const { onEvent, leaseMs = 5000, maxRunMs, idempotencyTtlMs = 86_400_000, ...rest } = options;
  return {
    ...rest,
    leaseMs,
    maxRunMs: maxRunMs ?? Infinity,
    patienceMs: maxRunMs ?? 60_000,
    idempotencyTtlMs,
    classes: new Classes(options.classes, options.ledger),
    plainFields: new PlainFields(),
    resultKey: options.secret ? resultKeyFrom(options.secret) : undefined,
    mayEnforce: options.mode !== "observe" && options.mode !== "off",
    emit: createEmit(onEvent),
    hasListener: onEvent !== undefined,
  };
}
