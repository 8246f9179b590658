import { z } from "zod";
import { readEnvironment } from "./environment.js";
import type { Logger } from "./log.js";
import { packaged } from "./packaged.js";
import { parseRedisUrls, REDIS_MODES, redisMistakes } from "./redis/addresses.js";

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;
const MIN_SECRET_LENGTH = 16;
const POSTGRES_URL = /^postgres(ql)?:\/\//i;
/** Two letters at least, since "C:" starts a path on Windows. */
const ANY_URL = /^[a-z][\w+.-]+:/i;

function wholeNumber(min: number, max: number): z.ZodType<number, string> {
  return z
    .string()
    .refine(
      (text) => /^\d+$/.test(text) && +text >= min && +text <= max,
      `must be a whole number from ${min} to ${max}`,
    )
    .transform(Number);
}

function oneOf<const Value extends string>(values: readonly Value[]): z.ZodType<Value, string> {
  return z
    .string()
    .toLowerCase()
    .pipe(z.enum(values, `must be one of ${values.join(", ")}`));
}

/** For a parser that returns undefined on bad text. */
function parsedBy<Value>(
  parser: (text: string) => Value | undefined,
  expected: string,
): z.ZodType<Value, string> {
  return z.string().transform((text, { issues }) => {
    const value = parser(text);
    if (value === undefined) issues.push({ code: "custom", input: text, message: `must be ${expected}` });
    return value ?? z.NEVER;
  });
}

function parseDatabase(text: string): { dialect: "sqlite" | "postgres"; location: string } | undefined {
  if (!POSTGRES_URL.test(text)) return ANY_URL.test(text) ? undefined : { dialect: "sqlite", location: text };
  // The URL standard wants a host after a user, but a socket's URL names its host in the query.
  return URL.canParse(text.replace("@/", "@socket/")) ? { dialect: "postgres", location: text } : undefined;
}

function parseOrigins(text: string): string[] | "*" | undefined {
  if (text === "*") return text;
  const entries = text.split(/[\s,]+/).filter(Boolean);
  const valid = entries.every((entry) => /^https?:\/\/[^/*]+\/?$/i.test(entry) && URL.canParse(entry));
  return valid ? entries.map((entry) => new URL(entry).origin) : undefined;
}

const ENCODED = "with any special characters in the password percent-encoded";

const SETTINGS = z.object({
  HOST: z.string().default("127.0.0.1"),
  PORT: wholeNumber(0, 65_535).default(4000),
  DATABASE_URL: parsedBy(parseDatabase, `a SQLite file's path, or a postgres:// URL ${ENCODED}`).prefault(
    "data/app.db",
  ),
  REDIS_URL: parsedBy(
    parseRedisUrls,
    `redis[s]://[user:password@]host[:port][/database], or several joined by commas, ${ENCODED}`,
  ).default([]),
  REDIS_MODE: oneOf(REDIS_MODES).default("single"),
  REDIS_SENTINEL_NAME: z.string().optional(),
  REDIS_PREFIX: z
    .string()
    .regex(/^[^{}]+$/, "must hold no braces")
    .default("dedupe"),
  REDIS_MIN_REPLICAS: wholeNumber(0, 100).default(0),
  DEDUPE_MODE: oneOf(["enforce", "observe", "off"]).default("enforce"),
  LEASE_MS: wholeNumber(10, 3_600_000).default(5000),
  DEDUPE_SECRET: z.string().optional(),
  SCHEMA_PATH: z.string().default(() => packaged("schema.graphql")),
  HIDE_DIRECTIVE: z.stringbool("must be true or false").default(false),
  CORS_ORIGINS: parsedBy(
    parseOrigins,
    "* or origins such as https://shop.example.com, joined by commas",
  ).optional(),
  CALLER_HEADER: z
    .string()
    .toLowerCase()
    .regex(/^[\w-]+$/, "must be a header's name, such as X-User-Id")
    .optional(),
  SANDBOX: z.stringbool("must be true or false").optional(),
  LOG_LEVEL: oneOf(LOG_LEVELS).default("info"),
  NODE_ENV: z.string().toLowerCase().optional(),
});

export type Settings = Readonly<z.output<typeof SETTINGS>>;

type Environment = Readonly<Record<string, string | undefined>>;

/** Names every bad setting in one error. It quotes no value, since some hold passwords. */
export function parseSettings(environment: Environment): Settings {
  const given = Object.keys(SETTINGS.shape).map((name) => [name, environment[name]?.trim() || undefined]);
  const { data, error } = SETTINGS.safeParse(Object.fromEntries(given));
  const mistakes =
    error?.issues.map(({ path, message }) => `${path.join()} ${message}`) ?? redisMistakes(data as Settings);
  if (data && mistakes.length === 0) return data;
  throw new Error(`Bad setting${mistakes.length > 1 ? "s" : ""}: ${mistakes.join("; ")}.`);
}

/** Logs the settings that work, but may not be what was meant. */
export function warnOfSettings({ DEDUPE_MODE: mode, DEDUPE_SECRET: secret }: Settings, log: Logger): void {
  if (mode !== "enforce") log.warn({ mode }, `DEDUPE_MODE is ${mode}, so duplicate orders are not stopped.`);
  if (secret === undefined || secret.length >= MIN_SECRET_LENGTH) return;
  log.warn(
    { code: "SHORT_SECRET" },
    `DEDUPE_SECRET has under ${MIN_SECRET_LENGTH} characters, so it is easy to guess. In .env a # starts a comment: put a value that holds one in quotes.`,
  );
}

export function loadSettings(): Settings {
  return parseSettings(readEnvironment());
}
