// `graphql-dedupe inspect` and `forget`: a call's keys, in the Redis and the database that the server's settings name.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { KeyStatus } from "../../dedupe/index.js";
import { ONE_CALLER } from "../context.js";
import { createLogger } from "../log.js";
import { openApp } from "../open-app.js";
import { loadSettings, type Settings } from "../settings.js";
import { duration, type Report, table } from "./output.js";

export interface KeysOptions {
  readonly caller?: string;
  readonly idempotencyKey?: string;
}

const KIND_NAMES = { request: "(the request)", field: "(the field)", idempotency: "(idempotency key)" };

const WITHOUT_REDIS =
  "REDIS_URL is not set, so this covers only the database's ledger. " +
  "A running server also holds keys in its own memory, until they expire or it restarts.";

function rowOf({ kind, key, state, remainingMs, heldIn, replayable, digest }: KeyStatus): string[] {
  const unlimited = state === "free" ? "" : "permanent";
  return [
    kind === "listed" ? key.join(",") : KIND_NAMES[kind],
    state,
    remainingMs === null ? unlimited : duration(remainingMs),
    heldIn.join(", "),
    replayable ? "stored" : "",
    digest,
  ];
}

function keysAsText(command: "inspect" | "forget", keys: readonly KeyStatus[]): string {
  const headings = ["Key", "State", "Time left", "Held in", "Result", "Digest"];
  const listing = keys.some(({ attemptId }) => attemptId)
    ? table(
        [...headings, "Attempt"],
        keys.map((key) => [...rowOf(key), key.attemptId ?? ""]),
      )
    : table(headings, keys.map(rowOf));
  if (command === "inspect") return keys.length > 0 ? listing : "These arguments take no key.";
  return keys.length > 0 ? `Freed these keys:\n${listing}` : "No key was kept, so none was freed.";
}

/** Opening would make an empty database, in which every key looks free. */
function assertDatabaseExists({ DATABASE_URL: { dialect, location } }: Settings): void {
  if (dialect === "sqlite" && !existsSync(location)) {
    throw new Error(`There is no database at ${resolve(location)}. Use the server's folder and settings.`);
  }
}

export async function keys(
  command: "inspect" | "forget",
  name: string,
  args: Record<string, unknown>,
  { caller, idempotencyKey }: KeysOptions,
): Promise<Report> {
  const settings = loadSettings();
  assertDatabaseExists(settings);
  if (caller !== undefined && !settings.CALLER_HEADER) {
    throw new Error("CALLER_HEADER is not set, so all requests are one caller. Leave out --caller.");
  }
  const app = await openApp(settings, createLogger("silent"));
  try {
    const { state, faults } = await app.locks.health();
    // A full Redis still reads and frees keys.
    if (state === "down" && faults.join() !== "full") {
      throw new Error(
        faults.includes("read-only")
          ? "Redis at REDIS_URL is read-only. Try again once it takes writes."
          : "Redis does not answer at REDIS_URL, so its keys can be neither read nor freed.",
      );
    }
    const field = name.includes(".") ? name : `${app.schema.getMutationType()}.${name}`;
    const owner = { caller: settings.CALLER_HEADER ? caller : ONE_CALLER, idempotencyKey };
    const statuses = await app.dedupe[command](field, args, owner);
    const redis = settings.REDIS_URL.length > 0;
    if (!redis) console.error(WITHOUT_REDIS);
    return { json: { field, redis, keys: statuses }, text: keysAsText(command, statuses) };
  } finally {
    await app.close();
  }
}
